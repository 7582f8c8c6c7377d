"""The algebras of the instantiations, with laws that hold and laws that must fail."""

import itertools
import operator
from fractions import Fraction

import numpy as np
import pytest

from algebra import Algebra, Bool, Choice, Example, Truth, Var, among, at_most, laws
from instantiations import collage, regular, scenes
from instantiations.miatt.evaluation.rubric import scoring_algebra
from instantiations.mipll.template import Instance, Template, Value, s
from instantiations.scenes.template import Object


def bag_of_two(name):
    template = Template({name: name}, 10, Choice({"itself": int}), [2])
    term = among(template.sigma([template.classifiers[0](Var(name, Instance)) for name in "ab"], 2), s)
    return template, term, term.args[0].symbol


@pytest.mark.parametrize(
    ("name", "identity", "idempotent", "monotone", "cancellative", "relabellings"),
    [
        ("sum", 0, False, True, True, 1),
        ("product", 1, False, True, False, 1),
        ("xor", 0, False, False, True, 2),
        ("max", 0, True, True, False, 1),
        ("min", 9, True, True, False, 1),
    ],
)
def test_the_operators_of_bags(name, identity, idempotent, monotone, cancellative, relabellings):
    template, term, op = bag_of_two(name)

    def holds(law):
        return laws.check(template.algebra, law, values={Value: range(10)}).holds

    assert holds([laws.monoid(op, identity), laws.commutative(op)])
    optional = [holds(law(op)) for law in (laws.idempotent, laws.monotone, laws.cancellative)]
    assert optional == [idempotent, monotone, cancellative]
    assert laws.relabellings(template.task, term).count == relabellings


WORDS = ["".join(word) for length in range(4) for word in itertools.product("ab", repeat=length)]


@pytest.fixture(scope="module")
def ends_in_ab():
    labelled = {truth: [word for word in WORDS if word.endswith("ab") == truth] for truth in (True, False)}
    terms = {True: regular.accept(regular.x), False: ~regular.accept(regular.x)}
    return [Example(terms[truth], {regular.String: words}) for truth, words in labelled.items()]


def test_the_nerode_congruence_of_a_learned_language(ends_in_ab):
    algebra, equiv = regular.task().fit(ends_in_ab).algebra, regular.equiv
    concat = algebra.define("concat", [regular.String] * 2, regular.String, operator.add)
    nerode = [laws.equivalence(equiv), laws.congruence(equiv, concat, 0), laws.congruence(equiv, regular.accept)]
    assert laws.check(algebra, nerode, values=WORDS)
    for broken in (laws.congruence(equiv, concat, 1), "accept[x] = accept[y] -> equiv[x, y]"):
        assert laws.check(algebra, broken, values=WORDS).counterexample


def test_the_task_of_regular_languages_conforms(ends_in_ab):
    assert laws.conformance(regular.task(), ends_in_ab)


@pytest.mark.parametrize(
    ("logic", "idempotent", "excluded_middle"),
    [("godel", True, False), ("product", False, False), ("lukasiewicz", False, True)],
)
def test_the_connectives_of_descriptions(logic, idempotent, excluded_middle):
    template = scenes.Template({"red": 1, "left": 2}, logic=logic)
    algebra = template.algebra.fill(red=lambda a: a / 4, left=lambda a, b: max(b - a, 0) / 4)

    def holds(law):
        return laws.check(algebra, law, values={Object: range(5), Truth: [n / 4 for n in range(5)]}).holds

    assert holds([laws.t_norm(laws.AND), laws.de_morgan(laws.NOT, laws.AND, laws.OR), laws.involution(laws.NOT)])
    assert holds(laws.equation(template.parse("red[x] -> left[x, y]"), template.parse("~left[x, y] -> ~red[x]")))
    assert holds(laws.equation(template.parse("red[x] & red[x]"), template.parse("red[x]"))) == idempotent
    assert holds(laws.equation(template.parse("red[x] | ~red[x]"), 1)) == excluded_middle


SHAPES = {
    "tri": [[0, 0], [1, 0], [0, 1]],
    "bar": [[0, 0], [1, 0], [1, 0.2], [0, 0.2]],
    "dot": [[0.7, 0.7], [1, 0.7], [1, 1]],
}
MAPS = {
    "union": [np.eye(2, 3)] * 2,
    "mirror": [[[-1, 0, 1], [0, 1, 0]]],
    "beside": [[[0.5, 0, 0], [0, 1, 0]], [[0.5, 0, 0.5], [0, 1, 0]]],
    "above": [[[1, 0, 0], [0, 0.5, 0.5]], [[1, 0, 0], [0, 0.5, 0]]],
}


@pytest.mark.parametrize(
    ("left", "right", "holds"),
    [
        ("union[x, y]", "union[y, x]", True),
        ("union[x, x]", "x", True),
        ("mirror[mirror[x]]", "x", True),
        ("beside[union[x, y], z]", "union[beside[x, z], beside[y, z]]", True),
        ("above[beside[x, y], beside[z, x]]", "beside[above[x, z], above[y, x]]", True),
        ("mirror[beside[x, y]]", "beside[mirror[y], mirror[x]]", True),
        ("beside[x, y]", "beside[y, x]", False),
        ("beside[beside[x, y], z]", "beside[x, beside[y, z]]", False),
    ],
)
def test_collages_that_are_the_same_set(left, right, holds):
    template = collage.Template(SHAPES, MAPS)
    same = f"symmetric_difference[{left}, {right}] = 0.0"
    assert laws.check(template.algebra, same, values=list(template.shapes.values())).holds == holds


@pytest.mark.parametrize("name", ["symmetric_difference", "hausdorff", "smooth_distance"])
def test_the_distances_between_images_are_metrics(name):
    template = collage.Template(SHAPES, {}, name)
    algebra, d = template.algebra, template.distance
    add = algebra.define("add", [d.result] * 2, d.result, operator.add)
    alike = algebra.define("alike", [collage.Pictures] * 2, Bool, operator.is_)
    images = [collage.draw(shape, (0, 0, 1, 1), 32) for shape in template.shapes.values()]
    x, y, z = (Var(letter, collage.Pictures) for letter in "xyz")
    metric = [
        laws.commutative(d),
        laws.equation(at_most(d(x, y), 0), alike(x, y)),
        laws.inequality(d(x, z), add(d(x, y), d(y, z))),
    ]
    assert laws.check(algebra, metric, values=images)


def test_the_facts_about_targets_form_a_kleene_algebra():
    def holds(law):
        return laws.check(scoring_algebra(Algebra()), law, values=[0, 0.5, 1]).holds

    assert holds([laws.lattice(laws.AND, laws.OR), laws.distributive(laws.AND, laws.OR), "(a & ~a) <= (b | ~b)"])
    assert not holds("(a | ~a) = 1")


def test_the_mixture_of_scores_lies_between_them():
    def holds(law):
        return laws.check(scoring_algebra(Algebra()), law, values=laws.between(Fraction(0), Fraction(1))).holds

    assert holds(["mixture[a, b, s] = mixture[b, a, ~s]", "(a & b) <= mixture[a, b, s]", "mixture[a, b, s] <= (a | b)"])
    assert not holds("mixture[a, b, s] = mixture[b, a, s]")
