"""Learn to read digits from the median of nine or the sorting order of eight: `python median_and_order.py order`."""

import statistics

import images
from torch import nn

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal

parser = images.parser(__doc__, examples=None)
parser.add_argument("label", choices=["median", "order"])
options = parser.parse_args()
rng, (training, test) = images.seeded(options.seed), images.small_digits(options.validate, shape=(8, 8))

Image, Digit, Number = Sort("Image"), Sort("Digit", range(10)), Sort("Number")
function, length, Label = {
    "median": (statistics.median, 9, Number),
    "order": (lambda digits: sorted(range(len(digits)), key=lambda i: digits[i]), 8, Seq(Number)),
}[options.label]
# The median is 0 in one bag of a thousand, and so is 9. It takes many bags to tell them from 1 and 8, and a network
# that learns from few images.
count, network = {
    "median": (20_000, Neural(augment=True)),
    "order": (4000, Neural(nn.Sequential(nn.Flatten(), *images.perceptron(10)))),
}[options.label]
A = Algebra()
digit = A.hole("digit", [Image], Digit, network)
label_of = A.define(options.label, [Seq(Digit)], Label, function)
xs, label, x = Var("xs", Seq(Image)), Var("label", Label), Var("x", Image)


def bags(pool, count):
    digits = rng.integers(10, size=(count, length))
    columns = {xs: pool.show(digits, rng), label: list(map(function, digits.tolist()))}
    return Examples(equal(label_of(each(digit, xs)), label), columns)


result = Task(A).fit(bags(training, options.examples or count), seed=options.seed, epochs=options.epochs)
right = result.predict(digit(x), {x: test.images}) == test.digits
images.report(result, digit_accuracy=right.mean(), accuracy=Task(A).value(bags(test, 1000), result.algebra))
