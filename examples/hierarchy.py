"""Learn labels that form a hierarchy, and never predict a class without its parent: `python hierarchy.py TRAIN TEST`.

The two files are gzipped ARFF with a hierarchical last attribute, such as ImCLEF07A or cellcycle_FUN. The examples
past `--labelled` lose their labels, and say only that the hierarchy holds.
"""

import argparse
import gzip
import json

import numpy as np
import torch
from torch import nn

from algebra import Algebra, Bool, Examples, Neural, Seq, Sort, Task, Var, all_of, any_of, equal, implies


def load(path):
    """The classes as paths such as 4/6/2, the features with NaN for a missing one, and whether each class applies."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        header, body = file.read().split("@DATA")
    classes, rows = header.split()[-1].split(","), [line.split(",") for line in body.split()]
    features = np.array([[cell.replace("?", "nan") for cell in row[:-1]] for row in rows], np.float32)
    paths = [row[-1].split("@") for row in rows]
    truth = [[any(f"{path}/".startswith(f"{name}/") for path in listed) for name in classes] for listed in paths]
    return classes, features, np.array(truth)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("test")
parser.add_argument("--labelled", type=int, help="by default, all")
parser.add_argument("--drop-unlabelled", action="store_true", help="to see what the unlabelled examples add")
parser.add_argument("--epochs", type=int, help="by default the fit decides")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
(classes, features, truth), (_, new_features, new_truth) = load(options.train), load(options.test)
mean, spread = np.nanmean(features, axis=0), np.nanstd(features, axis=0) + 1e-6
features, new_features = (np.nan_to_num((part - mean) / spread) for part in (features, new_features))
known, unknown = np.split(np.random.default_rng(options.seed).permutation(len(truth)), [options.labelled or len(truth)])
unknown = unknown[:0] if options.drop_unlabelled else unknown
edges = [(n, classes.index(name.rpartition("/")[0])) for n, name in enumerate(classes) if "/" in name]
roots = [n for n, name in enumerate(classes) if "/" not in name]
torch.manual_seed(options.seed)
network = nn.Sequential(nn.Linear(len(mean), 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, len(classes)))

Item, Labels = Sort("Item"), Seq(Bool, len(classes))
x, y = Var("x", Item), Var("y", Labels)
A = Algebra()
labels = A.hole("labels", [Item], Labels, Neural(network))(x)
consistent = all_of(implies(labels[child], labels[parent]) for child, parent in edges) & any_of(labels[roots])
examples = [
    Examples(equal(labels, y), {x: features[known], y: truth[known]}),
    Examples(consistent, {x: features[unknown]}),
]
result = Task(A).fit(examples, seed=options.seed, epochs=options.epochs, starts=1)

figures = {}
for name, given in (("held", consistent), ("free", None)):
    predicted = result.predict(labels, {x: new_features}, given=given)
    figures[f"exactly_right_{name}"] = (predicted == new_truth).all(axis=1).mean().round(4)
    figures[f"consistent_{name}"] = np.mean([all(row[p] for c, p in edges if row[c]) for row in predicted]).round(4)
print(json.dumps(figures))
