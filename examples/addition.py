"""Learn to read digits, told only the sums of numbers: `python addition.py [--digits 3] [--mnist FOLDER]`."""

import images

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal

parser = images.parser(__doc__, examples=3000)
parser.add_argument("--digits", type=int, default=1, help="of each of the two numbers")
parser.add_argument("--mnist", help="by default, scikit-learn's digits are used")
options = parser.parse_args()
rng = images.seeded(options.seed)
training, test = (
    images.mnist(options.mnist, options.validate) if options.mnist else images.small_digits(options.validate)
)
network = (images.convolutional if options.mnist else images.perceptron)(10)


def number(digits):
    return int("".join(map(str, digits)))


Image, Digit, Number = Sort("Image"), Sort("Digit", range(10)), Sort("Number")
A = Algebra()
digit = A.hole("digit", [Image], Digit, Neural(network))
value = A.define("value", [Seq(Digit)], Number, number)
xs, ys, total, x = Var("xs", Seq(Image)), Var("ys", Seq(Image)), Var("total", Number), Var("x", Image)
adds_up = equal(value(each(digit, xs)) + value(each(digit, ys)), total)


def sums(pool, count):
    left, right = rng.integers(10, size=(2, count, options.digits))
    totals = [number(a) + number(b) for a, b in zip(left, right, strict=True)]
    return Examples(adds_up, {xs: pool.show(left, rng), ys: pool.show(right, rng), total: totals})


result = Task(A).fit(sums(training, options.examples), seed=options.seed, epochs=options.epochs)
right = result.predict(digit(x), {x: test.images}) == test.digits
images.report(result, digit_accuracy=right.mean(), accuracy=Task(A).value(sums(test, 1000), result.algebra))
