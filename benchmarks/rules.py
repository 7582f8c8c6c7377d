"""Corner-to-corner reachability on grids, as recursive rules: `python -m benchmarks.rules [--sides 4 5 6 7]`."""

import argparse
import time

import networkx as nx
import torch

from algebra import Algebra, Bool, Lifted, Seq, Sort, Var


def reachability(side: int) -> tuple[Lifted, int]:
    """The layer, and its number of edges."""
    algebra, Cell = Algebra(), Sort("Cell", range(side * side))
    pairs = list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side)).edges)
    edges = Var("edges", Seq(Bool, len(pairs)))
    link, path = (algebra.predicate(name, [Cell, Cell], given=[edges]) for name in ("link", "path"))
    for edge, (a, b) in zip(edges, pairs, strict=True):
        algebra.rule(link(a, b), edge)
        algebra.rule(link(b, a), edge)
    algebra.rules("path[a, b] :- link[a, b]. path[a, c] :- path[a, b], link[b, c].")
    return Lifted(algebra, path(0, side * side - 1)), len(pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[4, 5, 6, 7])
    print("grid  probability at 0.5  planning, CPU s  loss and gradient of 64, CPU ms")
    for number, side in enumerate([2, *parser.parse_args().sides]):
        start = time.process_time()
        layer, edges = reachability(side)
        probability = layer.log_prob(torch.zeros(1, edges, 2), torch.tensor([True])).exp().item()
        planned = time.process_time()
        logits, observed = torch.randn(64, edges, 2, requires_grad=True), torch.rand(64) < 0.5
        for _ in range(10):
            layer.log_prob(logits, observed).sum().backward()
        if number:  # the first grid only loads the libraries
            milliseconds = 100 * (time.process_time() - planned)
            print(f"{side}x{side}   {probability:18.6f}  {planned - start:15.2f}  {milliseconds:31.2f}")


if __name__ == "__main__":
    main()
