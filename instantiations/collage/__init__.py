"""Collages: pictures made of affine copies of other pictures, and learning those maps from images."""

import importlib

import lazy_loader

# The public names are listed in `__init__.pyi`, and each is imported at its first use.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    found = _load(name)
    importlib.import_module(f"{__name__}.display")  # gives pictures their display in a notebook
    return found
