"""Numbers that both implementations of the operations must share. The build copies them to C++."""

# What a random draw is for. Each purpose is a sequence of its own.
DRAW_WEIGHTS = 0
DRAW_FIRST_EPISODE = 1
DRAW_STEP = 2
DRAW_SAMPLE = 3
DRAW_ACTING_NOISE = 4
DRAW_ONLINE_NOISE = 5
DRAW_TARGET_NOISE = 6

# Why a trade closed.
EXIT_REASONS = ("signal", "stop", "target", "timeout", "end", "session", "loss_limit")
EXIT_SIGNAL, EXIT_STOP, EXIT_TARGET, EXIT_TIMEOUT, EXIT_END = range(5)
EXIT_SESSION, EXIT_LOSS_LIMIT = range(5, len(EXIT_REASONS))
NO_EXIT = -1

# What an account pays for. The last two come of holding, and not of trading.
COST_KINDS = ("fees", "slippage", "rolls", "borrowing", "funding")
COST_FEES, COST_SLIPPAGE, COST_ROLLS, COST_BORROWING, COST_FUNDING, NUM_COST_KINDS = range(6)

LIMIT_REACHED = 1 - 1e-9  # of a day's loss limit, which a sum of shares may miss by rounding

# An account's running figures forget at this rate a bar. They then look the same 30,000 bars into
# a backtest as they do late in a training episode.
ACCOUNT_FORGETTING = 1 / 64
AGE_MIDPOINT = 32.0  # the age in bars at which a trade's age slot reads one half

ADAM_BETA1 = 0.9
ADAM_BETA2 = 0.999
ADAM_EPS = 1e-8

MAX_CLASSES = 8  # the width of a row of aux probabilities
