"""MI-PLL past the paper, on its protocol and MNIST: `python -m benchmarks.beyond STUDY [FIRST_SEED END_SEED]`."""

import json
import sys
import time
from collections import defaultdict

import numpy as np

from algebra import Unsatisfiable
from benchmarks.timing import data_folder
from instantiations.mipll import protocol
from instantiations.mipll.operators import OPERATORS


def weighted(y1, y2):
    return (y1 + 2 * y2) % 10


def reversed_difference(y1, y2):
    return y2 - y1


def boolean(y1, y2, y3):
    return y1 and (y2 or y3)


RIVALS = ["difference", reversed_difference]
STUDIES = {
    "cold-start": {name: (name, {"find_operator": True}) for name in OPERATORS},
    "known": {name: (name, {}) for name in ("sum", "product")},
    "anchor": {"xor": ("xor", {"anchors": 1})},
    "noise": {
        **{f"{name} {rate}": (name, {"noise": rate}) for rate in (0.5, 0.7) for name in ("sum", "product", "xor")},
        "product 0.8": ("product", {"noise": 0.8}),
    },
    "unlisted": {
        "none listed fits": (weighted, {"find_operator": True}),
        "grammar, 3 anchors": (weighted, {"find_operator": "grammar", "anchors": 3}),
        "table, 10 anchors": (weighted, {"find_operator": "table", "anchors": 10}),
        "y2 - y1 against y1 - y2, 3 anchors": (reversed_difference, {"find_operator": RIVALS, "anchors": 3}),
        "the Boolean C": (boolean, {"bag_size": 3, "candidates": 1}),
    },
}


def main(study, first=0, end=20):
    data, found = protocol.digits(data_folder() / "mnist"), defaultdict(list)
    for seed in range(int(first), int(end)):
        for name, (operator, options) in STUDIES[study].items():
            images = [(x[y < 2], y[y < 2]) for x, y in data] if operator is boolean else data
            began = time.process_time()
            try:
                metrics = protocol.run(images, operator, seed=seed, **options).metrics
                found[name].append(metrics)
            except Unsatisfiable as error:
                metrics = {"seed": seed, "error": str(error)}
            print(
                json.dumps({"run": name, **metrics, "core_seconds": round(time.process_time() - began, 1)}), flush=True
            )
    for name, runs in found.items():
        figures = {key: [run[key] for run in runs] for key in ("instance_accuracy", "constraint", "estimated_noise")}
        print(name, *(f"{key} {np.mean(got):.4f} (least {min(got):.4f})" for key, got in figures.items()), sep="; ")


if __name__ == "__main__":
    main(*sys.argv[1:])
