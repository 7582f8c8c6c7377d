"""Learn an automaton and the classifier of its symbols together: `python tomita.py --language 3`.

A word is a sequence of handwritten zeros and ones, labelled only by whether it is in one of Tomita's (1982) seven
languages. Training words have up to 10 symbols, and test words have 30.
"""

import re

import images
import numpy as np

from algebra import Algebra, Bool, Examples, Neural, Seq, Sort, Table, Task, Var, each, equal, fold

parser = images.parser(__doc__, examples=2000)
parser.add_argument("--language", type=int, choices=range(1, 8), default=4)
options = parser.parse_args()
rng, (training, test) = images.seeded(options.seed), images.small_digits(options.validate)
is_member = {
    1: lambda word: "0" not in word,
    2: lambda word: word == "10" * (len(word) // 2),
    3: lambda word: not re.search("(?<!1)1(11)*(?!1)[01]*?(?<!0)0(00)*(?!0)", word),
    4: lambda word: "000" not in word,
    5: lambda word: word.count("0") % 2 == word.count("1") % 2 == 0,
    6: lambda word: (word.count("0") - word.count("1")) % 3 == 0,
    7: lambda word: bool(re.fullmatch("0*1*0*1*", word)),
}[options.language]


def word_of(lengths, wanted):
    """A random word with this label. Members can be rare, so some words repeat a pattern or have long runs."""
    while True:
        length = rng.choice(lengths)
        stays = rng.choice([0, 0.5, 0.5, 0.9, 1])
        word = "".join(map(str, (rng.integers(2) + (rng.random(length) >= stays).cumsum()) % 2))
        if is_member(word) == wanted:
            return list(map(int, word))


Image, Symbol, State = Sort("Image"), Sort("Symbol", range(2)), Sort("State", range(8))
A = Algebra()
symbol = A.hole("symbol", [Image], Symbol, Neural(images.perceptron(2)))
step = A.hole("step", [State, Symbol], State, Table())
accepts = A.hole("accepts", [State], Bool, Table())
xs, label = Var("xs", Seq(Image)), Var("label", Bool)


def words(pool, lengths, count):
    labels = np.arange(count) % 2 == 0
    shown = [pool.show(word_of(lengths, wanted), rng) for wanted in labels]
    return Examples(equal(accepts(fold(step, each(symbol, xs), 0)), label), {xs: shown, label: labels})


result = Task(A).fit(words(training, range(1, 11), options.examples), seed=options.seed, epochs=options.epochs)
images.report(result, training_accuracy=result.value, accuracy=Task(A).value(words(test, [30], 1000), result.algebra))
