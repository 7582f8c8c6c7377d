"""Learn to read digits from valid 4 by 4 Sudoku boards, with no label at all: `python sudoku4.py`.

The digits are learned up to their names, which a board cannot show. The rules then correct misreadings on new boards.
"""

import images
import numpy as np
import torch

from algebra import Algebra, Examples, Lifted, Neural, Seq, Sort, Task, Var, all_different, all_of, each

options = images.parser(__doc__, examples=300).parse_args()
rng, (training, test) = images.seeded(options.seed), images.small_digits(options.validate)


def obeys_rules(cells):
    rows, columns = [cells[4 * i : 4 * i + 4] for i in range(4)], [cells[i::4] for i in range(4)]
    boxes = [cells[[corner, corner + 1, corner + 4, corner + 5]] for corner in (0, 2, 8, 10)]
    return all_of(all_different(group) for group in rows + columns + boxes)


Image, Digit = Sort("Image"), Sort("Digit", range(4))
A = Algebra()
digit = A.hole("digit", [Image], Digit, Neural(images.perceptron(4)))
xs = Var("xs", Seq(Image, 16))
cells = each(digit, xs)
rules = Lifted(A, obeys_rules(Var("cells", Seq(Digit, 16))))
boards, new_boards = np.split(
    np.asarray(rules.sample(torch.zeros(1, 16, 4), count=options.examples + 500))[:, 0], [-500]
)

examples = Examples(obeys_rules(cells), {xs: training.show(boards + 1, rng)})
result = Task(A).fit(examples, seed=options.seed, epochs=options.epochs)
shown = {xs: test.show(new_boards + 1, rng)}
read, corrected = result.predict(cells, shown), result.predict(cells, shown, given=obeys_rules(cells))
names = images.renaming(read, new_boards)
right, right_by_rules = names[read] == new_boards, names[corrected] == new_boards
images.report(result, digit_accuracy=right.mean(), accuracy=right.all(1).mean(), corrected=right_by_rules.all(1).mean())
