from .method import Method as Method
from .reproducing import reproduce as reproduce
from .weighting import OperatorWeights as OperatorWeights, weigh_operators as weigh_operators

LOSSES: tuple[str, ...]
