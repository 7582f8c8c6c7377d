"""Learn to read digits from the median of nine or the sorting order of eight: `python median_and_order.py order`."""

import statistics

import images

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal

parser = images.parser(__doc__, examples=4000)
parser.add_argument("label", choices=["median", "order"])
options = parser.parse_args()
rng, (training, test) = images.seeded(options.seed), images.small_digits(options.validate)

Image, Digit, Number = Sort("Image"), Sort("Digit", range(10)), Sort("Number")
function, length, Label = {
    "median": (statistics.median, 9, Number),
    "order": (lambda digits: sorted(range(len(digits)), key=lambda i: digits[i]), 8, Seq(Number)),
}[options.label]
A = Algebra()
digit = A.hole("digit", [Image], Digit, Neural(images.perceptron(10)))
label_of = A.define(options.label, [Seq(Digit)], Label, function)
xs, label, x = Var("xs", Seq(Image)), Var("label", Label), Var("x", Image)


def bags(pool, count):
    digits = rng.integers(10, size=(count, length))
    columns = {xs: pool.show(digits, rng), label: list(map(function, digits.tolist()))}
    return Examples(equal(label_of(each(digit, xs)), label), columns)


result = Task(A).fit(bags(training, options.examples), seed=options.seed, epochs=options.epochs)
right = result.predict(digit(x), {x: test.images}) == test.digits
images.report(result, digit_accuracy=right.mean(), accuracy=Task(A).value(bags(test, 1000), result.algebra))
