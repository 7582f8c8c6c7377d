"""The method and the experiments of Upreti and Belle, as their paper has them."""

from typing import TYPE_CHECKING

from instantiations.common.exports import lazy

if TYPE_CHECKING:
    from instantiations.mipll.paper.reproducing import reproduce
    from instantiations.mipll.paper.training import Method
    from instantiations.mipll.paper.weighting import OperatorWeights, weigh_operators

LOSSES = ("paper", "no-cp", "no-tp", "op-only")  # the four terms, and the three ablations
METHODS = ("paper", "ours")

__all__ = ["LOSSES", "Method", "OperatorWeights", "reproduce", "weigh_operators"]

_MODULES = {
    "reproducing": ["reproduce"],
    "training": ["Method"],
    "weighting": ["OperatorWeights", "weigh_operators"],
}
__getattr__ = lazy(globals(), _MODULES)
