"""Finding the operator with the classifier on MNIST, and xor with one anchor: `[FIRST_SEED END_SEED]`."""

import sys

from algebra import Unsatisfiable
from benchmarks.timing import data_folder
from instantiations.mipll import protocol
from instantiations.mipll.operators import OPERATORS


def main(first=0, end=20):
    data = protocol.digits(data_folder() / "mnist")
    runs = [(name, {"find_operator": True}) for name in OPERATORS] + [("xor", {"anchors": 1})]
    for seed in range(first, end):
        for name, options in runs:
            try:
                metrics = protocol.run(data, name, seed=seed, **options).metrics
                outcome = "{operator}, accuracy {instance_accuracy:.4f}, {training_seconds} s".format(**metrics)
            except Unsatisfiable as error:
                outcome = str(error)
            print(f"seed {seed}, {name}, {options}: {outcome}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
