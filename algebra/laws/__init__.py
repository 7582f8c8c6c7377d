"""Laws of algebras: state, check, measure and discover them."""

import lazy_loader

from algebra.syntax.connectives import AND, NOT, OR

# The other public names are listed in `__init__.pyi`, and each is imported at its first use.
__getattr__, _, _LISTED = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["AND", "NOT", "OR"]
__all__ += [name for name in _LISTED if name != "strategies"]  # so that `import *` does not load Hypothesis


def __dir__() -> list[str]:
    return [*__all__, "strategies"]
