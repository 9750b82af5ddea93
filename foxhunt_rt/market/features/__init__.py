"""The 104 state slots that depend on the bars alone. docs/reference/features.md has each."""

from foxhunt_rt.market.features.stream import (
    WARMUP_BARS,
    Features,
    FeatureStream,
    compute_features,
    compute_sigma,
    feature_names,
)

__all__ = [
    "WARMUP_BARS",
    "FeatureStream",
    "Features",
    "compute_features",
    "compute_sigma",
    "feature_names",
]
