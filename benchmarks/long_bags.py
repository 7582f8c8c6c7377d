"""Long bags on all of MNIST: `python -m benchmarks.long_bags [default|lenet] [BAG_SIZE ...]`."""

import sys
import time

import numpy as np
import torch

from benchmarks.timing import data_folder, verdict
from instantiations import mipll
from instantiations.mipll import protocol
from instantiations.mipll.classifiers import lenet

TASKS = {  # by the size of a bag: the operator, what is judged, and the target
    2: ("sum", "bags", 0.988),
    30: ("addition", "bags", 0.84),
    200: ("addition", "digits", 0.993),
    16: ("sum", "digits", 0.98),
}
SHUFFLES = 20  # of the test images into bags


def main(network="default", *sizes):
    train, (images, truth) = mipll.read_mnist(data_folder() / "mnist")
    for size in map(int, sizes or TASKS):
        (operator, judged, target), rng = TASKS[size], np.random.default_rng(0)
        bags = protocol.draw_bags(train, operator, len(train[1]) // size, size, 1, 10, rng)
        torch.manual_seed(0)
        options = {"classifier": lenet([28, 28], 10), "epochs": 15} if network == "lenet" else {}
        began = time.process_time()
        predicted = mipll.fit(bags, operator, **options).predict(images)
        seconds = time.process_time() - began
        usable = len(truth) // size * size
        members = np.concatenate([rng.permutation(len(truth))[:usable] for _ in range(SHUFFLES)]).reshape(-1, size)
        sums = zip(*(protocol.bag_labels(operator, labels[members]) for labels in (predicted, truth)), strict=True)
        right = {"digits": np.mean(predicted == truth), "bags": np.mean([found == true for found, true in sums])}
        print(
            f"{operator} of {size} images, {network}: digits {right['digits']:.4f}, bags {right['bags']:.4f}, "
            f"{seconds:.0f} core-seconds ({verdict(right[judged] >= target)})",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
