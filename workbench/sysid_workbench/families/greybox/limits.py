"""How far the integration between two samples goes."""

MAX_STEPS = 10_000
"""The most integration steps between two samples."""
MAX_WRITTEN_STEPS = 100
"""The most that are written out as equations."""
CHECKPOINTS = 256
"""How many states of an interval the backward kernel keeps; it computes the rest again."""
