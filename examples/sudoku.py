"""Learn to read digits, told only which Sudoku boards are valid: `python sudoku.py MNIST_FOLDER [--puzzles FILE]`.

The digits are learned up to their names, which a board cannot show. The file has a puzzle of 81 characters on each
line, with `.` for a blank, and may be gzipped. Each is solved from images of its clues.
"""

import fileinput
import time

import images
import numpy as np
import torch

from algebra import Algebra, Bool, Examples, Lifted, Neural, Seq, Sort, Task, Var, all_different, all_of, each, equal

parser = images.parser(__doc__, examples=400)
parser.add_argument("mnist")
parser.add_argument("--puzzles")
parser.add_argument("--boards", type=int, default=400, help="how many new boards to judge")
parser.add_argument("--tests", type=int, default=200, help="how many puzzles to solve")
options = parser.parse_args()
rng, (training, test) = images.seeded(options.seed), images.mnist(options.mnist, options.validate)
grid = np.arange(81).reshape(9, 9)
GROUPS = np.vstack([grid, grid.T, grid.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)])


def board(is_valid):
    """A shuffled board of digits from 1 to 9. An invalid one has one to nine cells changed."""
    rows, columns = (np.concatenate([3 * band + rng.permutation(3) for band in rng.permutation(3)]) for _ in range(2))
    cells = rng.permutation(9)[(3 * rows[:, None] + rows[:, None] // 3 + columns) % 9].ravel()
    while not is_valid and (np.sort(cells[GROUPS]) == np.arange(9)).all():
        changed = rng.choice(81, rng.integers(1, 10), replace=False)
        cells[changed] = (cells[changed] + rng.integers(1, 9, len(changed))) % 9
    return cells + 1


def obeys_rules(cells):
    return all_of(all_different(cells[group]) for group in GROUPS)


Image, Digit = Sort("Image"), Sort("Digit", range(9))
A = Algebra()
digit = A.hole("digit", [Image], Digit, Neural(images.augmented(9)))
xs, valid, x = Var("xs", Seq(Image, 81)), Var("valid", Bool), Var("x", Image)


def boards(pool, count):
    labels = np.arange(count) % 2 == 0
    return {xs: pool.show([board(is_valid) for is_valid in labels], rng), valid: labels}


is_sudoku = obeys_rules(each(digit, xs))
examples = Examples(equal(is_sudoku, valid), boards(training, options.examples))
result = Task(A).fit(examples, seed=options.seed, epochs=options.epochs)
shown = test.of(range(1, 10))
read = result.predict(digit(x), {x: shown.images})
names = images.renaming(read, shown.digits - 1) + 1
figures = {"digit_accuracy": np.mean(names[read] == shown.digits)}

# One misread digit in 81 spoils the reading of a board, but leaves it far likelier to be valid than a wrong digit does.
# The line between the two was drawn on held-out training images.
new = boards(test, options.boards)
figures["board_accuracy"] = np.mean((result.probability(is_sudoku, new) > 1e-4) == new[valid])
figures["boards_by_reading"] = np.mean(result.predict(is_sudoku, new) == new[valid])

if options.puzzles:
    with fileinput.input(options.puzzles, openhook=fileinput.hook_compressed, encoding="ascii") as lines:
        clues = np.array([list(map(int, line.strip().replace(".", "0"))) for line in lines][: options.tests])
    is_clue, logits = clues > 0, np.zeros((*clues.shape, 9))
    logits[is_clue] = np.log(result.marginals(digit(x), {x: test.show(clues[is_clue], rng)}))
    solver = Lifted(A, obeys_rules(Var("cells", Seq(Digit, 81))))
    print(solver)  # this also plans it, before the clock starts
    began, solved = time.process_time(), solver.readings(torch.from_numpy(logits))
    misread, wrong = ((names[labels] != clues) & is_clue for labels in (logits.argmax(2), solved.positions[:, 0]))
    figures |= {"seconds_a_puzzle": (time.process_time() - began) / len(clues), "proved": solved.proved.mean()}
    figures |= {"misread": misread.sum(), "corrected": (misread & ~wrong).sum(), "spoiled": (wrong & ~misread).sum()}
    figures["solved"] = 1 - wrong.any(axis=1).mean()
images.report(result, **figures)
