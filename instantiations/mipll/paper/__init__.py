"""The method and the experiments of Upreti and Belle, as their paper has them."""

from typing import TYPE_CHECKING

from instantiations.common.exports import lazy
from instantiations.mipll.options import PAPER_LOSSES

if TYPE_CHECKING:
    from instantiations.mipll.losses.method import Method
    from instantiations.mipll.paper.reproducing import reproduce
    from instantiations.mipll.paper.weighting import OperatorWeights, weigh_operators

LOSSES = PAPER_LOSSES
"""The names of the paper's loss and of its three ablations."""

__all__ = ["LOSSES", "Method", "OperatorWeights", "reproduce", "weigh_operators"]

_MODULES = {
    "reproducing": ["reproduce"],
    ".losses.method": ["Method"],
    "weighting": ["OperatorWeights", "weigh_operators"],
}
__getattr__ = lazy(globals(), _MODULES)
