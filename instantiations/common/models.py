"""What the fitted models of all instantiations share. Nothing here loads torch until a module is made."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator

import numpy as np

from algebra import Doubt, InputError, ModelFile, Result
from algebra.typing import PathLike


class Saveable:
    """A model that is all in its `result`."""

    result: Result

    @property
    def doubts(self) -> list[Doubt]:
        """What the fit could not settle. It is empty for a sound fit."""
        return self.result.doubts

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which the package's `load` reads."""
        self.result.save(path)


def open_model(path: PathLike, kind: str, needed: Collection[str] = (), **modules: object) -> ModelFile:
    """A file that this instantiation wrote, with the `needed` notes.

    `modules` are the arguments of its `load`. One that the notes mark as `own_NAME` is the user's, and must be given.
    """
    file = ModelFile.read(path)
    notes = file.notes
    if notes.get("instantiation") != kind or not all(key in notes for key in needed):
        raise InputError(f"{path} is not a model that `talg {kind} fit` wrote")
    for name, module in modules.items():
        if module is None and notes.get(f"own_{name}"):
            what = f"{'an' if name[0] in 'aeiou' else 'a'} {name} of its own"
            raise InputError(f"{path} was fitted with {what}; load it with {kind}.load(path, {name})")
    return file


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making a module, without a trace in torch's own random state. `Task.fit` is left to refuse a bad seed."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(hash(seed))
        yield


def generator(seed: int) -> np.random.Generator:
    """Likewise for what is drawn before `Task.fit`."""
    return np.random.default_rng(abs(hash(seed)))
