"""The jobs of `benchmarks.breadth` that are tasks as users write them: lists, constraints, rules and questions."""

import itertools
import statistics
import zlib

import numpy as np

from algebra import (
    Algebra,
    Bool,
    Choice,
    Examples,
    Lifted,
    Neural,
    Seq,
    Sort,
    Task,
    Var,
    all_different,
    all_of,
    count,
    each,
    equal,
    implies,
    sum_of,
)

RNG = np.random.default_rng()
Vector, Number = Sort("Vector"), Sort("Number")
Digit = Sort("Digit", range(10), within=Number)
xs, s = Var("xs", Seq(Vector)), Var("s", Number)


def vectors(labels):
    return (np.eye(10, 32)[labels] + 0.15 * RNG.standard_normal((*labels.shape, 32))).astype(np.float32)


def longest_rise(digits):
    best = length = 1
    for before, after in itertools.pairwise(digits):
        length = length + 1 if after > before else 1
        best = max(best, length)
    return best


def checksum(digits):
    return zlib.adler32(bytes(digits)) % 65536


def fit_of(function, bags, **options):
    """The call that learns digits from what a function gives for each bag."""
    columns = {xs: [vectors(bag) for bag in bags], s: [function(bag.tolist()) for bag in bags]}

    def call():
        algebra = Algebra()
        digit = algebra.hole("digit", [Vector], Digit, Neural())
        label = algebra.define("label", [Seq(Digit)], Number, function)
        return Task(algebra).fit(Examples(equal(label(each(digit, xs)), s), columns), epochs=2, **options)

    return call


def gradient_of(make_layer, shape, *observed):
    """The call that plans a layer, and takes its loss and gradient once, on a batch of 64."""
    import torch  # the jobs that need none are measured without it

    logits = torch.randn(64, *shape, requires_grad=True)
    return lambda: make_layer().log_prob(logits, *observed).sum().backward()


def lists_jobs(scale):
    ragged = [RNG.integers(10, size=length) for length in RNG.integers(1, 9, 500 * scale)]
    yield "fit on sums, 500 lists of 1 to 8", fit_of(sum, ragged), ""
    yield "fit on a loop with a state, the same", fit_of(longest_rise, ragged), ""
    yield "fit on medians, the same", fit_of(statistics.median_low, ragged), ""
    yield "fit on an opaque function, 100 lists of 9", fit_of(checksum, RNG.integers(10, size=(100 * scale, 9))), ""
    yield "fit on sums, 100 lists of 10", fit_of(sum, RNG.integers(10, size=(100, 10 * scale))), ""

    def layer():
        algebra = Algebra()
        rise = algebra.define("rise", [Seq(Digit)], Number, longest_rise)
        return Lifted(algebra, rise(Var("ds", Seq(Digit, 5 * scale))))

    yield "a layer for the loop, 5 digits", gradient_of(layer, (5 * scale, 10), [3] * 64), ""


def constraints_jobs(scale):
    size, algebra = 100 * scale, Algebra()
    flags, shape = Var("flags", Seq(Bool, size)), (size, 2)
    parents = [int(RNG.integers(child)) for child in range(1, size)]

    def hierarchy():
        return Lifted(algebra, all_of(implies(flags[i], flags[parent]) for i, parent in enumerate(parents, 1)))

    yield "a hierarchy, 100 classes", gradient_of(hierarchy, shape), ""
    yield "at most five, of 100", gradient_of(lambda: Lifted(algebra, count(flags) <= 5), shape), ""
    colours = Var("colours", Seq(Sort("Colour", range(4)), size))

    def strip():
        return Lifted(algebra, all_of(all_different(colours[i : i + 3]) for i in range(size - 2)))

    yield "colouring a strip of triangles, 100 corners", gradient_of(strip, (size, 4)), ""
    length = round(8 * scale ** (1 / 3))

    def brackets():
        rules, signs = Algebra(), Var("signs", Seq(Sort("Sign", "()"), 2 * length))
        span = rules.predicate("span", [Sort("Position", range(2 * length + 1))] * 2, given=[signs])
        rules.rules('span[i, i]. span[i, k] :- span[i + 1, j], signs[i] = "(", signs[j] = ")", span[j + 1, k].')
        return Lifted(rules, span(0, 2 * length))

    yield "rules for brackets, 4,096 triples of positions", gradient_of(brackets, (2 * length, 2)), ""


def questions_jobs(scale):
    result = fit_of(sum, RNG.integers(10, size=(500, 2)))()
    bags = RNG.integers(10, size=(1000 * scale, 6))
    digits, data = each(result.task.algebra.symbols["digit"], xs), {xs: vectors(bags), s: bags.sum(axis=1)}
    adds_up = equal(sum_of(digits), s)
    yield "probability, 1,000 lists of 6", lambda: result.probability(all_different(digits), data), ""
    yield "distribution, the same", lambda: result.distribution(sum_of(digits), data), ""
    yield "marginals, the same", lambda: result.marginals(digits, data, given=adds_up), ""
    yield "ten samples, the same", lambda: result.sample(digits, data, given=adds_up, count=10), ""
    yield "the five best, the same", lambda: result.most_probable(digits, data, given=adds_up, k=5), ""
    yield "counts, the same", lambda: result.count(adds_up, data), ""
    yield "predict under a constraint, the same", lambda: result.predict(digits, data, given=adds_up), ""


def hard_data_jobs(scale):
    bags = RNG.integers(10, size=(1000 * scale, 2))
    yield "wrong labels, 1,000 pairs", fit_of(sum, bags, noise="auto"), ""

    def choose():
        algebra = Algebra()
        digit = algebra.hole("digit", [Vector], Digit, Neural())
        label = algebra.hole("label", [Seq(Digit)], Number, Choice({"sum": sum, "max": max, "min": min}))
        examples = Examples(equal(label(each(digit, xs)), s), {xs: vectors(bags), s: bags.sum(axis=1)})
        return Task(algebra).fit(examples, epochs=2)

    yield "a choice of operator with its verdict, the same", choose, ""
