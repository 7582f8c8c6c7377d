"""The algebras of the instantiations, with laws that hold and laws that must fail."""

import itertools
import operator

import pytest

from algebra import Choice, Example, Var, laws
from instantiations import regular
from instantiations.mipll.template import Instance, Template, Value


def bag_of_two(name):
    template = Template({name: name}, 10, Choice({"itself": int}), [2])
    term = template.explained([Var("a", Instance), Var("b", Instance)])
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
