"""Learn to read DNA, told only its edit distance from a known strand: `python edit_distance.py`.

The handwritten digits 0 to 3 stand for the four bases.
"""

import images
import numpy as np

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal

options = images.parser(__doc__, examples=1000).parse_args()
rng, (training, test) = images.seeded(options.seed), images.small_digits(options.validate)
BASES = np.array(list("ACGT"))


def levenshtein(first, second):
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        above, row = row, [i]
        for j, b in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    return row[-1]


Image, Base, Number = Sort("Image"), Sort("Base", "ACGT"), Sort("Number")
A = Algebra()
base = A.hole("base", [Image], Base, Neural(images.perceptron(4)))
distance = A.define("distance", [Seq(Base), Seq(Base)], Number, levenshtein)
xs, known, edits, x = Var("xs", Seq(Image)), Var("known", Seq(Base)), Var("edits", Number), Var("x", Image)


def strands(pool, count):
    hidden, others = rng.integers(4, size=(count, 5)), BASES[rng.integers(4, size=(count, 4))]
    columns = {xs: pool.show(hidden, rng), known: others, edits: list(map(levenshtein, BASES[hidden], others))}
    return Examples(equal(distance(each(base, xs), known), edits), columns)


result = Task(A).fit(strands(training, options.examples), seed=options.seed, epochs=options.epochs)
shown = test.of(range(4))
right = result.predict(base(x), {x: shown.images}) == BASES[shown.digits]
images.report(result, digit_accuracy=right.mean(), accuracy=Task(A).value(strands(test, 1000), result.algebra))
