"""Read handwritten formulas, given only their results: `python formulas.py FOLDER`.

FOLDER has HWF's formula lists (Li and colleagues, 2020) as `expr_train_org.json.gz` and `expr_test.json.gz`, and
`symbols.npz` with images `x` and class names `name` from the Basic Handwritten Math Symbols Dataset.
"""

import gzip
import json
from fractions import Fraction
from pathlib import Path

import images
import numpy as np

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal

SIGNS = {"plus": "+", "minus": "-", "dot": "*", "slash": "/"}
parser = images.parser(__doc__, examples=10_000)
parser.add_argument("folder", type=Path)
options = parser.parse_args()
rng, symbols = images.seeded(options.seed), dict(np.load(options.folder / "symbols.npz"))
names = np.array([SIGNS.get(name, name) for name in symbols["name"]])
fifth = np.random.default_rng(0).integers(5, size=len(names))


def load(split, rows, fifths):
    """The images of some formulas, drawn from these fifths of the symbols, and their exact results."""
    formulas = json.loads(gzip.decompress((options.folder / f"expr_{split}.json.gz").read_bytes()))
    formulas = np.random.default_rng(0).permutation(formulas)[rows]
    pools = {name: np.flatnonzero(np.isin(fifth, fifths) & (names == name)) for name in np.unique(names)}
    shown = [symbols["x"][[rng.choice(pools[symbol]) for symbol in formula["expr"]], None] for formula in formulas]
    results = [Fraction(formula["res"]).limit_denominator(1000) for formula in formulas]
    return [1 - row / np.float32(255) for row in shown], results


if options.validate:
    training, test = (
        load("train_org", slice(min(options.examples, 8000)), [2, 3, 4]),
        load("train_org", slice(-2000, None), [1]),
    )
else:
    training, test = load("train_org", slice(options.examples), [1, 2, 3, 4]), load("test", slice(None), [0])


def calculate(digits, signs):
    """With the usual precedence. A division by zero has no result."""
    done, running = 0, Fraction(digits[0])
    for operation, operand in zip(signs, digits[1:], strict=True):
        if operation in "+-":
            done, running = done + running, Fraction(operand if operation == "+" else -operand)
        elif operation == "*":
            running *= operand
        elif operand == 0:
            return None
        else:
            running /= operand
    return done + running


Image, Digit, Sign, Number = Sort("Image"), Sort("Digit", range(10)), Sort("Sign", "+-*/"), Sort("Number")
A = Algebra()
digit = A.hole("digit", [Image], Digit, Neural(images.convolutional(10)))
sign = A.hole("sign", [Image], Sign, Neural(images.convolutional(4)))
value = A.define("value", [Seq(Digit), Seq(Sign)], Number, calculate)
xs, r = Var("xs", Seq(Image)), Var("r", Number)
is_right = equal(value(each(digit, xs[::2]), each(sign, xs[1::2])), r)

result = Task(A).fit(Examples(is_right, {xs: training[0], r: training[1]}), seed=options.seed, epochs=options.epochs)
images.report(result, accuracy=Task(A).value(Examples(is_right, {xs: test[0], r: test[1]}), result.algebra))
