"""Write a problem as a typed algebra with holes, give examples, and learn the holes."""

import lazy_loader

# These give terms their operators, their meaning and their displays.
import algebra.display
import algebra.semantics.reference
import algebra.syntax.arithmetic
import algebra.syntax.connectives
import algebra.syntax.printer
import algebra.syntax.sequences  # noqa: F401

# The public names are listed in `__init__.pyi`, and each is imported at its first use.
__getattr__, __dir__, _PUBLIC = lazy_loader.attach_stub(__name__, __file__)

_WITH_TORCH = {
    "Callback",
    "LogitLoss",
    "Standardise",
    "TaskLoss",
    "TrainedModule",
    "Trainer",
    "default_network",
    "grid_of",
}
__all__ = [name for name in _PUBLIC if name not in _WITH_TORCH]  # so that `import *` loads no torch
