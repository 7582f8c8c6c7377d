"""The paper's derivatives and inequalities, on the operators of the product where those can be reached."""

from fractions import Fraction

import pytest
import sympy
import torch

from algebra import Algebra, Sort, Truth, Var, at_most, laws
from instantiations.miatt import Loss
from instantiations.miatt.evaluation import scores as scoring
from instantiations.miatt.evaluation.rubric import scoring_algebra

p, t, u, w = sympy.symbols("p t u w", positive=True)
DICE = 2 * p * t / (p**2 + t**2)
ENTROPY = -(t * sympy.log(p) + (1 - t) * sympy.log(1 - p))
SLOPES = {"pixel_dice": -2 * t * (t**2 - p**2) / (p**2 + t**2) ** 2, "cross_entropy": (p - t) / (p * (1 - p))}
KLEENE = [0, 0.5, 1]


def test_derivatives():
    assert sympy.simplify(DICE.diff(t, 2) - 4 * p * t * (t**2 - 3 * p**2) / (p**2 + t**2) ** 3) == 0
    assert sympy.solve(DICE.diff(t, 2), t) == [sympy.sqrt(3) * p]
    assert sympy.cancel((1 - DICE).diff(p) - SLOPES["pixel_dice"]) == 0
    assert sympy.cancel(ENTROPY.diff(p) - SLOPES["cross_entropy"]) == 0


def test_cross_entropy_is_affine_in_the_target():
    a, b = w * ENTROPY + (1 - w) * ENTROPY.subs(t, u), ENTROPY.subs(t, w * t + (1 - w) * u)
    assert sympy.expand(a - b) == 0


@pytest.mark.parametrize("kind", SLOPES)
def test_autograd_gives_those_derivatives(kind):
    def slope(target):
        return float(SLOPES[kind].subs({p: 0.3, t: target}))

    for method, expected in (("A", (slope(0.1) + slope(0.8)) / 2), ("B", slope(0.45))):
        at = torch.tensor([0.3], dtype=torch.float64, requires_grad=True)
        assert torch.autograd.grad(Loss(kind, method, logits=False)(at, [[0.1, 0.8]]), at)[0] == pytest.approx(expected)


def test_jensen_s_inequality_holds_on_each_side_of_the_inflection_and_not_across():
    algebra, R = Algebra(), Sort("R")

    def score(method):
        def value(p, t, u):
            return 1 - Loss("dice", method, logits=False)(torch.tensor([p], dtype=torch.float64), [[t, u]]).item()

        return algebra.define(method, [R] * 3, R, value)(p, t, u)

    p, t, u = (Var(name, R) for name in "ptu")
    a, b, bend = score("A"), score("B"), algebra.define("bend", [R], R, lambda p: 3**0.5 * p)(p)
    grid = {"values": [0.05, 0.2, 0.4, 0.7, 1.0]}
    assert laws.check(algebra, laws.inequality(a, b, given=[at_most(t, bend), at_most(u, bend)]), **grid)
    assert laws.check(algebra, laws.inequality(b, a, given=[at_most(bend, t), at_most(bend, u)]), **grid)
    for across in (laws.inequality(a, b), laws.inequality(b, a)):
        assert laws.check(algebra, across, **grid).counterexample


def test_the_scores_obey_their_laws():
    algebra, facts = scoring_algebra(Algebra()), [Var(name, Truth) for name in "abcd"]

    def scores(first, second, blend=0.5):
        targets = [first, second]
        tallies = [scoring.tally(own, scoring.satisfaction(own, [1, 1]), 1.0) for own in targets]
        return scoring.scores(tallies, [(facts[0], facts[2])], blend, 0.5)

    found, swapped = scores(facts[:2], facts[2:]), scores(facts[2:], facts[:2])
    claims = [
        laws.equation(found["score"], swapped["score"]),
        laws.inequality(found["score"], found["coverage"]),
        laws.inequality(scores(facts[:2], facts[2:], 1.0)["score"], scores(facts[:2], facts[2:], 0.0)["score"]),
        laws.inequality(facts[0] & facts[1] & facts[2] & facts[3], found["ternary"]),
        *laws.de_morgan(laws.NOT, laws.AND, laws.OR),
    ]
    assert laws.check(algebra, claims, values=KLEENE).how == "exhaustive"
    assert laws.check(algebra, claims, values=KLEENE)
    assert laws.check(algebra, "mixture[a, a, s] = a", values=Fraction)
