"""The cases of `benchmarks.limits` that belong to the five instantiations."""

from functools import partial as call
from functools import reduce

import numpy as np
import torch

from instantiations import collage, miatt, mipll, regular, scenes
from instantiations.collage.problems import random_maps
from instantiations.regular import DFA

SQUARE, WINDOW = [[0, 0], [1, 0], [1, 1], [0, 1]], (0, 0, 1, 1)


def warm_up():
    mipll.analyze("sum", 2)
    mipll.pseudolabels(np.full((1, 2, 10), 0.1), [9], "sum", np.full(10, 0.1))
    regular.learn(["a", "b"], [True, False])
    collage.draw(random_maps(4, np.random.default_rng(0)).nested(collage.Polygon(SQUARE), 8), size=8)
    cycle(2) & cycle(3)


def cases():
    for group in (bags, languages, pictures, crowds):
        yield from group()


def bags():
    def fit(size, s, operator):
        return call(mipll.fit, mipll.Bags(np.zeros((len(s), size, 1)), s), operator)

    def pseudolabels(size, operator):
        return call(mipll.pseudolabels, np.full((1, size, 10), 0.1), [12], operator, np.ones(10))

    def top_k(size, operator, k, **options):
        return call(mipll.top_k_log_prob, torch.zeros(1, size, 10), [13], operator, k, **options)

    yield "bags: a free table of 10,000 tuples", fit(4, [0] * 50, "table")
    yield "bags: a free table with 257 labels", fit(2, list(range(257)), "table")
    yield "bags: analysing bags of 1,001", call(mipll.analyze, "sum", 1001)
    yield "bags: pre-images of the product of 40 digits", pseudolabels(40, "product")
    yield "bags: pre-images of 7 digits at once", pseudolabels(7, lambda *labels: sum(labels))
    yield "bags: top-k with 100,000 tuples", top_k(30, "sum", 100_000)
    yield "bags: 13 tuples as independent Booleans", top_k(3, "sum", 13, independent=True)
    pairs = np.random.default_rng(0).integers(60, size=(600, 2)).tolist()
    yield "bags: abduction with dense sharing", call(mipll.abduce, pairs, [range(3, 16)] * 600, "sum")
    even = np.full((53_000, 2, 10), 0.1)
    yield "bags: 530,000 unknowns", call(mipll.pseudolabels, even, [9] * len(even), "sum", even[0, 0])


def cycle(states, alphabet="a"):
    table = np.roll(np.arange(states), -1)[:, None].repeat(len(alphabet), axis=1)
    return DFA.from_table(tuple(alphabet), np.arange(states) == 0, table)


def languages():
    yield "regex: a million characters", call(DFA.from_regex, "a" * 10**6)
    yield "regex: nested repeats", call(DFA.from_regex, "((a{1000}){1000}){1000}")
    yield "regex: 1,000 ranges of all Unicode", call(DFA.from_regex, "[\0-\U0010ffff]" * 1000)
    yield "regex: 2^31 subsets", call(DFA.from_regex, "(a|b)*a(a|b){30}")
    yield "regex: 2^21 subsets of 20,000 symbols", call(DFA.from_regex, "[一-鿿]*一.{20}")
    yield "regex: writing that of 2^7 states", DFA.from_regex("(a|b)*a(a|b){6}").to_regex
    yield "automaton: a sufficient set of 220 million symbols", call(regular.sufficient_examples, cycle(10_500))
    yield "automaton: 110 million transitions", call(cycle(11_000).complete, list(map(str, range(10_000))))
    yield "automaton: a product of 1,500 by 1,499 states", call(cycle(1500).__and__, cycle(1499))
    yield "automaton: 10,001 words of 10,000 symbols", call(cycle(2).sample, 10_001, 10_000)
    yield "automaton: a drawing of 201 states", cycle(201).draw


def pictures():
    model = scenes.fit(scenes.Descriptions(np.eye(3), [("left[x, y]", [0, 1, 2])]), epochs=1)
    yield "scenes: a relation on 4,097 objects", call(model.ground, "left[x, y]", np.zeros((4097, 3)))
    grounding = model.ground("left[x, y]", np.eye(3))
    yield "scenes: a plot of 1,001 objects", call(scenes.plot_grounding, grounding, np.zeros((1001, 3)))
    square, shapes = collage.Polygon(SQUARE), {"a": SQUARE}
    image = collage.draw(collage.Polygon(SQUARE[:3]), WINDOW, 16)
    wide, two = collage.Template(shapes, {"F": 65}), collage.Template(shapes, {"F": 2})
    yield "collage: 65 unknown maps", call(collage.fit, wide, [(f"F[{', '.join('a' * 65)}]", image)])
    nest, leaf = two.algebra.symbols["F"], two.term("a")
    lopsided = nest(reduce(lambda term, _: nest(term, term), range(11), leaf), leaf)
    yield "collage: an example of 8,196 edges", call(collage.fit, two, [(lopsided, image)])
    turns = np.linspace(0, 6, 10_001)
    yield "collage: 10,001 corners", call(collage.Polygon, np.c_[np.cos(turns), np.sin(turns)])
    yield "collage: arity 10,001", call(collage.Template, shapes, {"F": 10_001})
    yield "collage: a coordinate of 2e30", call(collage.Polygon, [[0, 0], [2e30, 0], [0, 1]])
    yield "collage: drawing 4,097 pixels", call(collage.draw, square, size=4097)
    rng = np.random.default_rng(0)
    small, middle = random_maps(63, rng)(*[square] * 63), random_maps(33, rng)
    parts = [middle(*[small] * 33) for _ in range(33)]
    yield "collage: 4.3 million pieces", call(collage.draw, random_maps(33 * 63, rng)(*parts * 63))
    growing = collage.Maps(random_maps(4, rng).matrices * [4, 4, 1])
    yield "collage: pieces larger than the window", call(collage.draw, growing.nested(square, 30), WINDOW)


def crowds():
    numbers = np.arange(8193)
    yield "miatt: 2,049 classes", call(miatt.Labels, numbers, numbers % 2, numbers % 2049)
    yield "miatt: 8,193 sources by 2,048 classes", call(miatt.Labels, numbers, numbers, numbers % 2048)
