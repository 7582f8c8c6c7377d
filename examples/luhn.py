"""Learn to read digits from the Luhn check digits of numbers of any length: `python luhn.py`.

Training numbers have one to six digits. The test numbers have fifteen, as a card has before its check digit.
"""

import images

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal

options = images.parser(__doc__, examples=3000).parse_args()
rng, (training, test) = images.seeded(options.seed), images.small_digits(options.validate)


def check_digit(digits):
    total = 0
    for place, value in enumerate(reversed(digits)):
        if place % 2 == 0:
            value = 2 * value - 9 if value > 4 else 2 * value
        total += value
    return -total % 10


Image, Digit = Sort("Image"), Sort("Digit", range(10))
A = Algebra()
digit = A.hole("digit", [Image], Digit, Neural(images.perceptron(10)))
luhn = A.define("luhn", [Seq(Digit)], Digit, check_digit)
xs, check, x = Var("xs", Seq(Image)), Var("check", Digit), Var("x", Image)


def numbers(pool, lengths):
    rows = [rng.integers(10, size=length).tolist() for length in lengths]
    columns = {xs: [pool.show(row, rng) for row in rows], check: list(map(check_digit, rows))}
    return Examples(equal(luhn(each(digit, xs)), check), columns)


result = Task(A).fit(numbers(training, rng.integers(1, 7, options.examples)), seed=options.seed, epochs=options.epochs)
right = result.predict(digit(x), {x: test.images}) == test.digits
images.report(result, digit_accuracy=right.mean(), accuracy=Task(A).value(numbers(test, [15] * 1000), result.algebra))
