"""A small task for the tests of long fits. As a program, it is a worker under torchrun."""

import operator
import os
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

from algebra import Algebra, Examples, Neural, Sort, Task, Var, equal, write_atomically
from instantiations import mipll

Point, Digit, Number = Sort("Point"), Sort("Digit", range(10)), Sort("Number")
x, y, s = Var("x", Point), Var("y", Point), Var("s", Number)
_rng = np.random.default_rng(0)
HIDDEN = _rng.integers(0, 10, (2, 256))
POINTS = np.eye(10)[HIDDEN] + 0.1 * _rng.standard_normal((2, 256, 10))


def network(width=16, plain=False):
    """Unless it is plain, it draws random numbers and keeps running statistics."""
    torch.manual_seed(0)
    stateful = [] if plain else [nn.BatchNorm1d(width), nn.Dropout(0.1)]
    return nn.Sequential(nn.Linear(10, width), *stateful, nn.ReLU(), nn.Linear(width, 10))


def task(module=None):
    A = Algebra()
    A.hole("digit", [Point], Digit, Neural(module or network()))
    A.define("add", [Digit, Digit], Number, operator.add)
    return Task(A)


def examples(points=POINTS):
    digit, add = (task().algebra.symbols[name] for name in ("digit", "add"))
    return Examples(equal(add(digit(x), digit(y)), s), {x: points[0], y: points[1], s: HIDDEN.sum(axis=0)})


def work(folder):
    rank, restarted = os.environ["RANK"], os.environ["TORCHELASTIC_RESTART_COUNT"] != "0"
    epochs = iter(range(5))

    def wait_to_be_killed(instance):
        if next(epochs) == 2 and rank == "1" and not restarted:
            write_atomically(folder / "waiting", str(os.getpid()).encode())
            time.sleep(120)
        return {}

    options = {"epochs": 5, "validation": examples()}
    if restarted:
        assert (folder / "state").exists()
    else:
        task(network(plain=True)).fit(examples(), epochs=5).save(folder / f"plain-{rank}")
        task().fit(examples(), **options).save(folder / f"unbroken-{rank}")
        bags = mipll.Bags(POINTS.swapaxes(0, 1), HIDDEN.sum(axis=0))  # a fit of several stages, with one clock run out
        assert not mipll.fit(bags, noise=0.2, seconds=1000 * (rank == "0")).result.notes["finished"]
    options.update(checkpoint=folder / "state", checkpoint_seconds=0, resume=True, watch=wait_to_be_killed)
    task().fit(examples(), **options).save(folder / f"resumed-{rank}")


if __name__ == "__main__":
    work(Path(sys.argv[1]))
