"""Multi-instance partial-label learning: a classifier of instances from the labels of whole bags."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from instantiations.mipll.bags import Bags
    from instantiations.mipll.classifiers import default_classifier
    from instantiations.mipll.formats import read_bags, read_mnist
    from instantiations.mipll.layer import bag_log_prob
    from instantiations.mipll.model import Model, fit, load
    from instantiations.mipll.template import Template

__all__ = ["Bags", "Model", "Template", "bag_log_prob", "default_classifier", "fit", "load", "read_bags", "read_mnist"]

_MODULES = ("bags", "template", "layer", "formats", "classifiers", "model")


def __getattr__(name: str) -> Any:
    """Names load at first use, so that `talg --help` imports nothing heavy."""
    for module in _MODULES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
            globals()[name] = found
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
