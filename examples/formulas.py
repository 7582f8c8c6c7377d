"""Read handwritten formulas, given only their results: `python examples/formulas.py FOLDER`."""

import gzip
import json
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch

from algebra import Algebra, Examples, Neural, Sort, Task, Var, equal
from instantiations.mipll import default_classifier

SIGNS = {"plus": "+", "minus": "-", "dot": "*", "slash": "/"}


def load(folder, split):
    """For each length of formula: images [N, length, 28, 28], and exact results. No image is in both splits."""
    symbols, rng = np.load(folder / "symbols.npz"), np.random.default_rng(0)
    images, names = 255 - symbols["x"], np.array([SIGNS.get(name, name) for name in symbols["name"]])
    own = (rng.random(len(names)) < 0.2) == (split == "test")
    pools = {name: np.flatnonzero(own & (names == name)) for name in np.unique(names)}
    formulas = json.loads(gzip.decompress((folder / f"expr_{split}.json.gz").read_bytes()))
    for length in (1, 3, 5, 7):
        alike = [formula for formula in formulas if len(formula["expr"]) == length]
        rows = [[rng.choice(pools[symbol]) for symbol in formula["expr"]] for formula in alike]
        yield images[rows], [Fraction(formula["res"]).limit_denominator(1000) for formula in alike]


def step(state, sign, digit):
    """The state is (sum of the finished products, the running product), or None after a division by zero."""
    if state is None or (sign == "/" and digit == 0):
        return None
    done, running = state
    if sign in "+-":
        return done + running, Fraction(digit if sign == "+" else -digit)
    return done, running * digit if sign == "*" else running / digit


torch.manual_seed(0)
Image, State, Number = Sort("Image"), Sort("State"), Sort("Number")
Digit, Sign = Sort("Digit", range(10)), Sort("Sign", "+-*/")
A = Algebra()
digit = A.hole("digit", [Image], Digit, Neural(default_classifier((28, 28), 10)))
sign = A.hole("sign", [Image], Sign, Neural(default_classifier((28, 28), 4)))
begin = A.define("begin", [Digit], State, lambda d: (0, Fraction(d)))
then = A.define("then", [State, Sign, Digit], State, step)
end = A.define("end", [State], Number, lambda state: state and sum(state))


def examples(images, results):
    xs, r = [Var(f"x{i}", Image) for i in range(images.shape[1])], Var("r", Number)
    state = begin(digit(xs[0]))
    for x, y in zip(xs[1::2], xs[2::2], strict=True):
        state = then(state, sign(x), digit(y))
    return Examples(equal(end(state), r), {r: results} | {x: images[:, i] for i, x in enumerate(xs)})


if __name__ == "__main__":
    train, test = ([examples(*part) for part in load(Path(sys.argv[1]), split)] for split in ("train_org", "test"))
    result = Task(A).fit(train, epochs=12)
    print(f"formulas right: {result.value:.4f} in training, {Task(A).value(test, result.algebra):.4f} in the test")
