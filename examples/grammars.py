"""Learn to read symbols, told only whether a string is in a language: `python grammars.py LANGUAGE`.

The language is balanced brackets or a^n b^n c^n, and each is written as a grammar over the positions of a string. The
handwritten digits 0, 1 and 2 stand for the symbols. Every test string is longer than any in training.
"""

import argparse
import itertools
import json

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

from algebra import Algebra, Bool, Examples, Neural, Seq, Sort, Task, Var

BRACKETS = """
    span[i, i].
    span[i, k] :- span[i + 1, j], read[xs[i]] = "(", read[xs[j]] = ")", span[j + 1, k].
    accepted :- span[0, length_of[xs]].
"""
ABC = """
    # run[s, i, n] says that the n symbols from position i on are all s.
    run[s, i, 0].
    run[s, i, n + 1] :- run[s, i, n], read[xs[i + n]] = s.
    accepted :- run["a", 0, n], run["b", n, n], run["c", 2 * n, n], 3 * n = length_of[xs].
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("language", choices=["brackets", "abc"], nargs="?", default="brackets")
parser.add_argument("--examples", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
rng, digits = np.random.default_rng(options.seed), load_digits()
alphabet, grammar = {"brackets": ("()", BRACKETS), "abc": ("abc", ABC)}[options.language]
training, test = np.split(rng.permutation(len(digits.data)), [1400])


def is_accepted(word):
    if options.language == "abc":
        return word == "".join(symbol * (len(word) // 3) for symbol in alphabet)
    depths = list(itertools.accumulate(1 if symbol == "(" else -1 for symbol in word))
    return min(depths) == 0 == depths[-1]


def sample(pool, repeats):
    """The images of a string of the language, often with two symbols redrawn, and whether it still is one."""
    word = sorted(alphabet * repeats)
    while options.language == "brackets" and not is_accepted(word := rng.permutation(word).tolist()):
        pass
    for position in rng.choice(len(word), 2) if rng.random() < 0.5 else ():
        word[position] = rng.choice(list(alphabet))
    shown = [rng.choice(pool[digits.target[pool] == alphabet.index(symbol)]) for symbol in word]
    return (digits.data[shown] / 16).astype(np.float32), is_accepted("".join(word))


torch.manual_seed(options.seed)
network = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, len(alphabet)))

Image, Symbol, Position = Sort("Image"), Sort("Symbol", alphabet), Sort("Position", range(25))
xs, y = Var("xs", Seq(Image)), Var("y", Bool)
A = Algebra()
A.hole("read", [Image], Symbol, Neural(network))
A.predicate("span", [Position, Position], given=[xs])
A.predicate("run", [Symbol, Position, Position], given=[xs])
A.predicate("accepted", [], given=[xs])
A.rules(grammar)


def examples(pool, repeats, count):
    strings, labels = zip(*(sample(pool, rng.choice(repeats)) for _ in range(count)), strict=True)
    return Examples(A.parse("accepted = y", [y]), {xs: strings, y: labels})


result = Task(A).fit(
    examples(training, [1, 2, 3, 4], options.examples), seed=options.seed, epochs=10, learning_rate=0.01
)
print(json.dumps({"accuracy": Task(A).value(examples(test, [5, 6, 7, 8], options.examples), result.algebra)}))
