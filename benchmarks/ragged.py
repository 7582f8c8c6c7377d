"""What bags of many lengths cost beside bags of one: `python -m benchmarks.ragged [--bags 1280]`."""

import argparse
import time
import warnings

import numpy as np
from torch import nn

from algebra import Algebra, DoubtWarning, Examples, Neural, Seq, Sort, Task, Var, each, equal, sum_of

NETWORKS = {
    "two layers": lambda: nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10)),
    "convolutions": lambda: nn.Sequential(
        nn.Conv2d(1, 8, 5, 2), nn.ReLU(), nn.Conv2d(8, 16, 5, 2), nn.ReLU(), nn.Flatten(), nn.Linear(256, 10)
    ),
}


def seconds(network: nn.Module, lengths: np.ndarray, epochs: int) -> float:
    """The CPU time of a whole fit on random images."""
    rng, algebra = np.random.default_rng(0), Algebra()
    Image, Digit = Sort("Image"), Sort("Digit", range(10))
    digit = algebra.hole("digit", [Image], Digit, Neural(network))
    xs, total = Var("xs", Seq(Image)), Var("total", Sort("Number"))
    bags = [rng.random((length, 1, 28, 28), np.float32) for length in lengths]
    examples = Examples(equal(sum_of(each(digit, xs)), total), {xs: bags, total: rng.integers(0, 9 * lengths)})
    start = time.process_time()
    Task(algebra).fit(examples, epochs=epochs, starts=1)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bags", type=int, default=1280)
    parser.add_argument("--epochs", type=int, default=8)
    options = parser.parse_args()
    warnings.simplefilter("ignore", DoubtWarning)
    equal_lengths, ragged = np.full(options.bags, 6), np.arange(options.bags) % 9 + 2
    seconds(NETWORKS["two layers"](), ragged[:128], 30)  # loads the kernels
    for name, make in NETWORKS.items():
        one, many = (seconds(make(), lengths, options.epochs) for lengths in (equal_lengths, ragged))
        print(f"{name}: length 6 {one:.2f} CPU s, lengths 2 to 10 {many:.2f} CPU s, ratio {many / one:.2f}")


if __name__ == "__main__":
    main()
