"""The 104 state slots that depend on the bars alone. docs/features.md describes each."""

from foxhunt_rt.market.features.stream import (
    FEATURE_NAMES,
    WARMUP_BARS,
    Features,
    FeatureStream,
    compute_features,
)

__all__ = ["FEATURE_NAMES", "WARMUP_BARS", "FeatureStream", "Features", "compute_features"]
