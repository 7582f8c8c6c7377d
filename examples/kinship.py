"""Learn how family relations compose, from chains of two and three: `python kinship.py FOLDER`.

FOLDER has the CLUTRR files `1.2,1.3_train.csv.gz` and `1.K_test.csv.gz`. The test chains have up to ten relations.
"""

import argparse
import ast
import csv
import gzip
import json
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, length_of


def load(path):
    """For each story, the relations along the walk between its two people, and the relation of those two."""
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [ast.literal_eval(row["edge_types"]) for row in rows], [row["target"] for row in rows]


class Composition(nn.Module):
    """A table of logits. An entry that no example moves says "none", which is the first relation."""

    def __init__(self, size):
        super().__init__()
        self.table = nn.Parameter(torch.zeros(size, size, size))
        self.register_buffer("prior", torch.eye(size)[0])

    def forward(self, first, second):
        return self.table[first, second] + self.prior


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--lengths", type=int, nargs="+", default=range(2, 11), help="of the chains to test")
options = parser.parse_args()
chains, targets = load(options.folder / "1.2,1.3_train.csv.gz")
names = sorted({*targets, *(name for walk in chains for name in walk)})

Position, Relation = Sort("Position", range(max(3, *options.lengths) + 1)), Sort("Relation", ["none", *names])
chain, target = Var("chain", Seq(Relation)), Var("target", Relation)
A = Algebra()
A.hole("compose", [Relation, Relation], Relation, Neural(Composition(len(names) + 1)))
related = A.predicate("related", [Position, Position, Relation], given=[chain])
A.rules("""
    related[i, i + 1, chain[i]].
    related[i, k, compose[r, s]] :- related[i, j, r], ~(r = "none"), related[j, k, s], ~(s = "none").
""")
examples = Examples(related(0, length_of(chain), target), {chain: chains, target: targets})
optimizer = partial(torch.optim.Adam, lr=0.3, weight_decay=1e-4)  # the decay undoes what unlikely derivations teach
result = Task(A).fit(examples, seed=options.seed, epochs=2, starts=1, optimizer=optimizer)

accuracy = {}
for length in options.lengths:
    chains, targets = load(options.folder / f"1.{length}_test.csv.gz")
    derived = result.predict(each(related, 0, length_of(chain), names), {chain: chains})
    is_right = derived.any(axis=1) & (np.array(names)[derived.argmax(axis=1)] == targets)  # the first of several
    accuracy[length] = is_right.mean().round(4)
print(json.dumps({"accuracy": accuracy}))
