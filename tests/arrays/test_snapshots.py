import functools
import sys
import types

import numpy as np
import pytest
import torch

from algebra import Algebra, Family, Sort, Var
from algebra.arrays.snapshots import Snapshot
from algebra.engine.grounder import Grounder

WEIGHT = 1.0


def weighted(a):
    return WEIGHT * a


class Holder:
    shared = 1

    def __init__(self):
        self.rows, self.array, self.tensor = [{"k": 1}], np.zeros(3), torch.zeros(3)
        self.module = types.ModuleType("settings")
        self.module.base = 10

    def read(self, a):
        return weighted(a) + self.module.base


@pytest.mark.parametrize(
    "change",
    [
        lambda holder, patch: patch.setattr(sys.modules[__name__], "WEIGHT", 2.0),
        lambda holder, patch: patch.setattr(Holder, "shared", 2),
        lambda holder, patch: setattr(holder, "rows", []),
        lambda holder, patch: setattr(holder.module, "base", 2),
        lambda holder, patch: holder.rows[0].update(k=1.0),
        lambda holder, patch: holder.rows.append(0),
        lambda holder, patch: holder.array.fill(1),
        lambda holder, patch: holder.tensor.add_(1),
    ],
)
def test_a_change_at_any_depth_is_seen(change, monkeypatch):
    holder = Holder()
    read = functools.lru_cache(functools.partial(holder.read))
    snapshot = Snapshot([lambda a: read(a)])
    read(1)
    assert not snapshot.changed()
    change(holder, monkeypatch)
    assert snapshot.changed()


def test_a_grounder_follows_what_its_operators_close_over():
    algebra, N, Thing, weight = Algebra(), Sort("N"), Sort("Thing"), 1.0
    mix = algebra.define("mix", [N, N, N], N, lambda a, b, c: weight * a + b - c)
    size = algebra.hole("size", [Thing], N, Family())
    term, tables = mix(*(size(Var(name, Thing)) for name in "uvw")), {"size": np.arange(8.0)[None]}
    grounder = Grounder(algebra, term)
    assert grounder(tables)[0] == 13
    weight = -1.0
    assert grounder(tables)[0] == 6
    weight = 2.0
    assert Grounder(algebra, term)(tables)[0] == 20
