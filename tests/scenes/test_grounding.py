import itertools

import numpy as np
import pytest
import torch

from algebra import Example, InputError, Task, reference
from instantiations.scenes import Template, ground
from instantiations.scenes.template import Object

FORMULAS = [
    "red[x] & cube[x] & ~red[y] & left[x, y]",
    "red[x] ∧ ¬cube[y] ∨ (left[y, x] → cube[z])",
    "red[x] & forall z. cube[z] -> left[x, z]",
    "∀a. ∃b. left[a, b] & ~left[b, b]",
    "red[x] & forall z. red[z] -> z = x",
    "left[x, y]",
]


def tables(n, scenes=3):
    generator = torch.Generator().manual_seed(n)
    shapes = {"red": [n], "cube": [n], "left": [n, n]}
    return {name: torch.rand(scenes, *shape, generator=generator, dtype=torch.double) for name, shape in shapes.items()}


@pytest.mark.parametrize("logic", ["godel", "product", "lukasiewicz"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_values_and_assignments_are_the_reference_s(formula, logic):
    template, counts, truth = Template({"red": 1, "cube": 1, "left": 2}, logic=logic), [7, 3, 5], tables(7)
    term = template.parse(formula)
    values, positions = ground(formula, truth, counts, logic=logic)
    assert list(positions) == [variable.name for variable in term.variables]
    for scene, count in enumerate(counts):
        algebra = template.algebra.fill({n: lambda *i, t=t[scene]: t[i].item() for n, t in truth.items()})
        objects = {Object: range(count)}
        assert values[scene].item() == pytest.approx(reference.total(Task(algebra), Example(term, objects)))
        found = {variable: positions[variable.name][scene].item() for variable in term.variables}
        assert len(set(found.values())) == len(found)
        assert reference.evaluate(algebra, term, found, objects) == pytest.approx(values[scene].item())


@pytest.mark.parametrize("formula", FORMULAS)
def test_gradients_are_right(formula):
    truth = {name: table.requires_grad_() for name, table in tables(4, 2).items()}

    def value(*own):
        return ground(formula, dict(zip(truth, own, strict=True)), logic="product")[0]

    assert torch.autograd.gradcheck(value, list(truth.values()), fast_mode=True)


def test_one_formula_serves_scenes_of_any_size():
    for n in (2, 30, 5):
        truth = {name: table.numpy() for name, table in tables(n, 1).items()}
        best = max(min(truth["red"][0, i], truth["left"][0, i, j]) for i, j in itertools.permutations(range(n), 2))
        assert ground("red[x] & left[x, y]", truth)[0] == [best]


def test_quantifiers_over_no_objects():
    truth = {"red": torch.zeros(2, 0)}
    assert ground("forall z. red[z]", truth)[0].tolist() == [1, 1]
    assert ground("exists z. red[z]", truth)[0].tolist() == [0, 0]


def test_padding_may_hold_anything():
    assert ground("red[x]", {"red": np.array([[0.25, -7.0]])}, [1])[0] == [0.25]


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("red[x] & cub[y]", {}, "unknown predicate 'cub'; did you mean 'cube'.*column 10"),
        ("red[x] & left[x]", {}, "left takes 2 arguments, not 1.*column 10"),
        ("red[x, y] & red[x]", {}, "red takes 1 argument, not 2.*column 1 "),
        ("red[x] & & red[y]", {}, "unexpected '&' at column 10"),
        ("red[x] & shiny", {}, r"shiny needs its objects, as in shiny\[x\]"),
        ("red[a] & red[b] & red[c] & red[d]", {}, r"example 0: .*\(a, b, c, d\) than .*\(3\).*column 32"),
        ("red[x]", {"red": torch.ones(3)}, r"red must be a tensor \[B, n\]"),
        ("red[x] & cube[y]", {"cube": torch.ones(3, 4)}, "must have the shape"),
        ("red[x] & cube[y]", {"cube": torch.full((3, 3), 4.0)}, r"cube\[0, 0\] is 4.*sigmoid"),
        ("red[x] & cube[y]", {"cube": torch.full((3, 3), torch.nan)}, "NaN"),
    ],
)
def test_faults_are_named(formula, changes, message):
    with pytest.raises(InputError, match=message):
        ground(formula, {**tables(3), **changes})
