"""Learn to read the edges of a graph, told only whether two nodes are connected: `python reachability.py`.

Each edge is a handwritten digit, and is open if the digit is even. The graph is a grid, or with `--random-graphs` is
another in each example.
"""

import argparse
import json

import networkx as nx
import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

from algebra import Algebra, Bool, Examples, Neural, Seq, Sort, Task, Var, equal

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--side", type=int, default=4, help="the graph has side * side nodes")
parser.add_argument("--random-graphs", action="store_true")
parser.add_argument("--examples", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
rng, nodes = np.random.default_rng(options.seed), options.side**2
digits = load_digits()
pixels, is_even = (digits.data / 16).astype(np.float32), digits.target % 2 == 0
training, test = np.split(rng.permutation(len(pixels)), [1400])
grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(options.side, options.side))


def sample(pool):
    """The ends of each edge, its image, and whether open edges join the first node to the last."""
    graph = nx.gnm_random_graph(nodes, rng.integers(nodes, 3 * nodes // 2 + 1), rng) if options.random_graphs else grid
    pairs = np.array(graph.edges)
    shown = rng.choice(pool, len(pairs), replace=False)
    opened = nx.empty_graph(nodes)
    opened.add_edges_from(pairs[is_even[shown]].tolist())
    return pairs, pixels[shown], nx.has_path(opened, 0, nodes - 1)


torch.manual_seed(options.seed)
network = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 1))

Image, Node, Edge = Sort("Image"), Sort("Node", range(nodes)), Sort("Edge", range(2 * nodes))
ends, images, connected = Var("ends", Seq(Seq(Node, 2))), Var("images", Seq(Image)), Var("connected", Bool)
A = Algebra()
is_open = A.hole("open", [Image], Bool, Neural(network))
link, path = (A.predicate(name, [Node, Node], given=[ends, images]) for name in ("link", "path"))
a, b, c, e = Var("a", Node), Var("b", Node), Var("c", Node), Var("e", Edge)
A.rule(link(ends[e, 0], ends[e, 1]), is_open(images[e]))
A.rule(link(ends[e, 1], ends[e, 0]), is_open(images[e]))
A.rule(path(a, b), link(a, b))
A.rule(path(a, c), path(a, b), link(b, c))


def examples(pool, count):
    columns = zip(*(sample(pool) for _ in range(count)), strict=True)
    return Examples(equal(path(0, nodes - 1), connected), dict(zip((ends, images, connected), columns, strict=True)))


result = Task(A).fit(examples(training, options.examples), seed=options.seed, epochs=20, learning_rate=0.01, starts=1)
x = Var("x", Image)
edges = (result.predict(is_open(x), {x: pixels[test]}) == is_even[test]).mean()
print(json.dumps({"edge_accuracy": edges.round(4), "accuracy": Task(A).value(examples(test, 200), result.algebra)}))
