"""The method and the experiments of Upreti and Belle, as their paper has them."""

import lazy_loader

from instantiations.mipll.options import PAPER_LOSSES

LOSSES = PAPER_LOSSES
"""The names of the paper's loss and of its three ablations."""

# The other public names are listed in `__init__.pyi`, and each is imported at its first use.
__getattr__, __dir__, _LISTED = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["LOSSES", *_LISTED]
