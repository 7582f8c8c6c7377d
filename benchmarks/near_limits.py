"""Jobs just within a limit, which must finish under a 2 GB cap: `python -m benchmarks.near_limits`."""

import functools
import resource
import time

import numpy as np
import torch

from instantiations import collage, miatt, mipll

CAP = 2 * 10**9


def crowd(count, sources=8192, classes=2048):
    """Five labels an item, from sources that are right 40% to 95% of the time."""
    rng, entry = np.random.default_rng(0), np.arange(count)
    truth, source = rng.integers(classes, size=count)[entry // 5], entry * 7 % sources
    right = rng.random(count) < rng.uniform(0.4, 0.95, sources)[source]
    return miatt.Labels(entry // 5, source, np.where(right, truth, rng.integers(classes, size=count)))


def overlapping(depth):
    turns = np.random.default_rng(0).uniform(-2, 2, 4)
    linear = 0.99 * np.array([[np.cos(turns), -np.sin(turns)], [np.sin(turns), np.cos(turns)]]).transpose(2, 0, 1)
    maps = collage.Maps(np.dstack([linear, 0.5 - linear @ [0.5, 0.5]]))
    return maps.nested(collage.Polygon([[0, 0], [1, 0], [0.3, 1]]), depth)


def jobs():
    yield "the sum of 14,563 digits", lambda: mipll.bag_log_prob(torch.zeros(1, 14_563, 10), [65_533], "sum")
    for count in (50_000, 1_000_000):
        yield f"{count:,} labels by 8,192 sources in 2,048 classes", functools.partial(miatt.fit, crowd(count))
    yield "drawing 4^14 overlapping leaves at 512 pixels", lambda: collage.draw(overlapping(14), size=512)


def main():
    mipll.bag_log_prob(torch.zeros(1, 2, 10), [9], "sum")
    collage.draw(overlapping(8), size=8)
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    print("| within the limit | CPU seconds |\n|---|---|")
    for name, job in jobs():
        began = time.process_time()
        job()
        print(f"| {name} | {time.process_time() - began:.1f} |", flush=True)


if __name__ == "__main__":
    main()
