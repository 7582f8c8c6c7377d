"""Learn to read answer sheets, told only each exam's key and the mark that a sheet got: `python exam.py`.

An exam has three to eight questions. Each has an answer from 1 to 4 and is worth one to three points.
"""

import images
import numpy as np

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal, sum_of

options = images.parser(__doc__, examples=1000).parse_args()
rng, (training, test) = images.seeded(options.seed), images.small_digits(options.validate)

Image, Answer, Number = Sort("Image"), Sort("Answer", [1, 2, 3, 4]), Sort("Number")
A = Algebra()
read = A.hole("read", [Image], Answer, Neural(images.perceptron(4)))
sheet, key, points = Var("sheet", Seq(Image)), Var("key", Seq(Answer)), Var("points", Seq(Number))
mark, x = Var("mark", Number), Var("x", Image)
earned = sum_of(each(lambda image, answer, worth: worth * equal(read(image), answer), sheet, key, points))


def exam(pool):
    (written, wanted), worth = rng.integers(1, 5, (2, questions := rng.integers(3, 9))), rng.integers(1, 4, questions)
    written = np.where(rng.random(questions) < 0.5, wanted, written)
    return pool.show(written, rng), wanted, worth, worth @ (written == wanted)


def exams(pool, count):
    columns = zip(*(exam(pool) for _ in range(count)), strict=True)
    return Examples(equal(earned, mark), dict(zip((sheet, key, points, mark), columns, strict=True)))


result = Task(A).fit(exams(training, options.examples), seed=options.seed, epochs=options.epochs)
shown = test.of(Answer.values)
right = result.predict(read(x), {x: shown.images}) == shown.digits
images.report(result, digit_accuracy=right.mean(), accuracy=Task(A).value(exams(test, 1000), result.algebra))
