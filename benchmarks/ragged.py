"""A training step on bags of many lengths, beside one on as many instances in bags of one length. One thread."""

import functools

import numpy as np
import torch
from torch import nn

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal, sum_of
from benchmarks.timing import milliseconds, verdict

BATCH, BATCHES, FEATURES = 64, 8, 64


def training_step(lengths, hidden):
    A, Image, random = Algebra(), Sort("Image"), np.random.default_rng(0)
    network = nn.Sequential(nn.Linear(FEATURES, hidden), nn.ReLU(), nn.Linear(hidden, 10))
    digit = A.hole("digit", [Image], Sort("Digit", range(10)), Neural(network, rescale=False))
    xs, s = Var("xs", Seq(Image)), Var("s", Sort("N"))
    bags = [random.normal(size=(length, FEATURES)).astype(np.float32) for length in lengths]
    loss = Task(A).loss(Examples(equal(sum_of(each(digit, xs)), s), {xs: bags, s: 4 * lengths}))
    optimiser = torch.optim.Adam(loss.parameters())

    def step(rows):
        optimiser.zero_grad()
        loss(rows).backward()
        optimiser.step()

    step(np.arange(len(lengths)))  # makes the plans
    return lambda: step(random.choice(len(lengths), BATCH, replace=False))


def main():
    torch.set_num_threads(1)
    print("| lengths | hidden units | equal ms | ragged ms | ratio | at most 1.3 |", "|---" * 6 + "|", sep="\n")
    for least, most, hidden in [(2, 6, 64), (2, 10, 64), (2, 30, 64), (2, 30, 512)]:
        ragged = np.resize(np.arange(least, most + 1), BATCH * BATCHES)
        steps = map(
            functools.partial(training_step, hidden=hidden), [np.full_like(ragged, (least + most) // 2), ragged]
        )
        same, mixed = milliseconds(list(steps), 0.4)
        figures = f"{same:.3g} | {mixed:.3g} | {mixed / same:.2f}"
        print(f"| {least} to {most} | {hidden} | {figures} | {verdict(mixed <= 1.3 * same)} |", flush=True)


if __name__ == "__main__":
    main()
