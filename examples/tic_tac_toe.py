"""Learn to read noughts and crosses, told only who has won each board: `python tic_tac_toe.py`.

The handwritten digits 0, 1 and 2 stand for a nought, a cross and an empty square.
"""

import images
import numpy as np

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal

options = images.parser(__doc__, examples=1000).parse_args()
rng, (training, test) = images.seeded(options.seed), images.small_digits(options.validate)
MARKS = np.array(list("OX."))


def who_won(board):
    diagonals = [board[i][i] for i in range(3)], [board[i][2 - i] for i in range(3)]
    for line in [*board, *zip(*board, strict=True), *diagonals]:
        if line[0] == line[1] == line[2] != ".":
            return line[0]
    return "."


Image, Mark = Sort("Image"), Sort("Mark", "OX.")
A = Algebra()
mark = A.hole("mark", [Image], Mark, Neural(images.perceptron(3)))
winner = A.define("winner", [Seq(Seq(Mark))], Mark, who_won)
board, won, x = Var("board", Seq(Seq(Image))), Var("won", Mark), Var("x", Image)
marks = each(lambda row: each(mark, row), board)


def games(pool, count):
    hidden = rng.integers(3, size=(count, 3, 3))
    return Examples(equal(winner(marks), won), {board: pool.show(hidden, rng), won: list(map(who_won, MARKS[hidden]))})


result = Task(A).fit(games(training, options.examples), seed=options.seed, epochs=options.epochs)
shown = test.of(range(3))
right = result.predict(mark(x), {x: shown.images}) == MARKS[shown.digits]
images.report(result, digit_accuracy=right.mean(), accuracy=Task(A).value(games(test, 1000), result.algebra))
