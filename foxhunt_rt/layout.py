"""Where everything sits: the slots of a state and the tensors of the network.

This module imports nothing. The build turns its integer constants into C++, so the kernels and
NumPy cannot disagree about them.
"""

# The state. A group runs from its start to the next group's.
MARKET_START = 0
OFI_START = 40
MTF_START = 72
PORTFOLIO_START = 104
PLAN_ISV_START = 114
PADDING_START = 121
STATE_DIM = 128

FEATURE_DIM = PORTFOLIO_START  # market, ofi and mtf: the slots that depend on the bars alone
MOST_SIGNALS = PORTFOLIO_START - OFI_START  # a user's signals can stand in for ofi and mtf
PORTFOLIO_DIM = PLAN_ISV_START - PORTFOLIO_START
PLAN_ISV_DIM = PADDING_START - PLAN_ISV_START
PLAN_PARAMS_DIM = 6
PADDING_DIM = STATE_DIM - PADDING_START
AUX_DIR_PROB_INDEX = PADDING_START
FORECAST_START = AUX_DIR_PROB_INDEX + 1  # zero, like the rest of the padding, if there is none
FORECAST_DIM = 3
POSITION_INDEX = PORTFOLIO_START
COST_INDEX = PLAN_ISV_START + 5

NEUTRAL_PROB = 0.5  # slot 121 when there is no signal
FEATURE_LIMIT = 5.0  # a scaled feature is clipped to this many standard deviations

# The network.
HIDDEN_DIM = 256
HEAD_DIM = 64
NUM_BLOCKS = 3
NUM_MEMBERS = 8
MAX_ACTIONS = 7
MAX_POSITION = 1_000_000  # in units
NORM_EPS = 1e-5
STREAMS = ("value", "advantage")

NUM_POLICY_TENSORS = 151  # the rest belong to the aux trunk and heads
NUM_WEIGHT_TENSORS = 167

# Gradient norms are clipped within a group, so that the aux loss cannot move the policy.
POLICY_GROUP = 0
AUX_GROUP = 1
NUM_GROUPS = 2

# Labels.
MASKED = -1
OUTCOME_PROFIT = 0
OUTCOME_STOP = 1
OUTCOME_TIMEOUT = 2


class AuxHead:
    """A classifier on the aux trunk, which may read the plan's parameters beside it."""

    def __init__(self, name: str, classes: int, reads_plan: bool = False) -> None:
        self.name = name
        self.classes = classes
        self.inputs = HIDDEN_DIM + (PLAN_PARAMS_DIM if reads_plan else 0)


AUX_HEADS = (
    AuxHead("next_bar", 2),
    AuxHead("regime", 5),
    AuxHead("trade_outcome", 3, reads_plan=True),
)
NUM_AUX_HEADS = len(AUX_HEADS)
NEXT_BAR_HEAD = 0
REGIME_HEAD = 1
TRADE_OUTCOME_HEAD = 2
NEXT_BAR_CLASSES = AUX_HEADS[NEXT_BAR_HEAD].classes


class AuxParamSpec:
    """One tensor of one aux head: what a backward pass emits and the reduce sums."""

    def __init__(self, head: int, layer: str, part: str) -> None:
        self.head = head
        self.layer = layer
        self.part = part
        self.name = f"aux.{AUX_HEADS[head].name}.{layer}.{part}"


aux_param_specs = tuple(
    AuxParamSpec(head, layer, part)
    for head in range(NUM_AUX_HEADS)
    for layer in ("fc1", "fc2")
    for part in ("weight", "bias")
)


class Tensor:
    """A row of the parameter table. `offset` counts floats into the flat weight vector."""

    def __init__(self, index: int, name: str, shape: tuple[int, ...], offset: int) -> None:
        self.index = index
        self.name = name
        self.shape = shape
        self.offset = offset
        self.length = shape[0] * (shape[1] if len(shape) == 2 else 1)
        self.group = POLICY_GROUP if index < NUM_POLICY_TENSORS else AUX_GROUP


class NoisyLayer:
    """A NoisyLinear layer, and where its two noise factors start in the flat noise vector."""

    def __init__(self, name: str, outputs: int, inputs: int, offset: int) -> None:
        self.name = name
        self.outputs = outputs
        self.inputs = inputs
        self.noise_out = offset
        self.noise_in = offset + outputs


class ParameterTable:
    """All 167 tensors, in order, for an agent that chooses among `actions` positions.

    Weights, gradients and Adam's moments are flat vectors of `size` floats. Each tensor starts on
    a multiple of four floats, for 16-byte loads; the gaps hold zeros.
    """

    def __init__(self, actions: int) -> None:
        self.actions = actions
        self.tensors: dict[str, Tensor] = {}
        self.noisy_layers: dict[str, NoisyLayer] = {}
        self.size = 0
        self.noise_size = 0

        self._add("encoder.gate", STATE_DIM)
        self._add_linear("encoder.input", HIDDEN_DIM, STATE_DIM)
        for block in range(NUM_BLOCKS):
            self._add_norm(f"encoder.blocks.{block}.norm")
            self._add_linear(f"encoder.blocks.{block}.fc1", HIDDEN_DIM, HIDDEN_DIM)
            self._add_linear(f"encoder.blocks.{block}.fc2", HIDDEN_DIM, HIDDEN_DIM)
        self._add_norm("encoder.norm")
        for member in range(NUM_MEMBERS):
            for stream, outputs in zip(STREAMS, (1, actions), strict=True):
                self._add_noisy(f"q.{member}.{stream}.fc1", HEAD_DIM, HIDDEN_DIM)
                self._add_noisy(f"q.{member}.{stream}.fc2", outputs, HEAD_DIM)
        self._add_linear("aux.trunk.fc1", HIDDEN_DIM, HIDDEN_DIM)
        self._add_linear("aux.trunk.fc2", HIDDEN_DIM, HIDDEN_DIM)
        for head in AUX_HEADS:
            self._add_linear(f"aux.{head.name}.fc1", HEAD_DIM, head.inputs)
            self._add_linear(f"aux.{head.name}.fc2", head.classes, HEAD_DIM)

    def _add(self, name: str, *shape: int) -> None:
        tensor = self.tensors[name] = Tensor(len(self.tensors), name, shape, self.size)
        self.size += -(-tensor.length // 4) * 4

    def _add_norm(self, name: str) -> None:
        self._add(f"{name}.weight", HIDDEN_DIM)
        self._add(f"{name}.bias", HIDDEN_DIM)

    def _add_linear(self, name: str, outputs: int, inputs: int) -> None:
        self._add(f"{name}.weight", outputs, inputs)
        self._add(f"{name}.bias", outputs)

    def _add_noisy(self, name: str, outputs: int, inputs: int) -> None:
        self._add(f"{name}.weight_mu", outputs, inputs)
        self._add(f"{name}.weight_sigma", outputs, inputs)
        self._add(f"{name}.bias_mu", outputs)
        self._add(f"{name}.bias_sigma", outputs)
        self.noisy_layers[name] = NoisyLayer(name, outputs, inputs, self.noise_size)
        self.noise_size += outputs + inputs
