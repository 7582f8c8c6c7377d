"""Files of format 1 that every later release must open: the kinds that no package's own tests keep."""

from pathlib import Path

import numpy as np
import pytest
from torch import nn

from algebra import Algebra, Choice, Grammar, Neural, Sort, Table, Task
from instantiations import collage, miatt, mipll, regular, scenes

Point, Z = Sort("Point"), Sort("Z", range(3))
POINTS = np.eye(3)
CROPS = np.eye(3, dtype=np.uint8)[:, None, None].repeat(8, 1).repeat(8, 2) * 255


def stored(name):
    package, file = name.split("/")
    return Path(__file__).parent / package / "stored" / f"{file}.model"


def network_and_choice():
    A = Algebra()
    A.hole("label", [Point], Z, Neural(nn.Linear(3, 3)))
    A.hole("chosen", [Z, Z], Z, Choice({"min": min, "max": max}))
    return Task(A)


def two_terms_and_a_table():
    A, terms = Algebra(), Grammar("E -> add[E, E] | a", max_size=3)
    A.define("add", [Z, Z], Z, lambda a, b: (a + b) % 3)
    A.hole("f", [Z], Z, terms)
    A.hole("g", [Z], Z, terms)
    A.hole("listed", [Z], Z, Table({0: 0, 1: 1}))
    return Task(A)


def test_a_network_beside_a_choice():
    result = network_and_choice().load(stored("learning/network"))
    assert result.algebra["label"](POINTS).tolist() == [0, 1, 2] and result.algebra["chosen"] is max
    assert result.value == 1 and result.history[-1]["epoch"] == 3


def test_ties_and_open_entries():
    result = two_terms_and_a_table().load(stored("learning/ties"))
    assert result.optimal and result.notes["ties_complete"] and result.algebra["listed"].open.tolist() == [0, 0, 1]
    found = sorted((tie["f"](1), tie["g"](1), tie["listed"](2)) for tie in result.ties)
    assert found == [(f, 3 - f, last) for f in (1, 2) for last in range(3)]


def test_a_classifier_for_each_position():
    model = mipll.load(stored("mipll/positions"), [nn.Linear(3, 3), nn.Linear(3, 3)])
    assert [model.predict(POINTS, position).tolist() for position in (0, 1)] == [[0, 1, 2], [1, 2, 0]]


def test_a_found_table():
    model = mipll.load(stored("mipll/table"), nn.Linear(3, 3))
    labels = model.predict(POINTS)
    assert model.operator == "table" and (model.table[labels][:, labels] == np.add.outer(range(3), range(3))).all()


def test_a_classifier_trained_by_a_loss_of_the_paper():
    assert mipll.load(stored("mipll/paper"), nn.Linear(3, 3)).predict(POINTS).tolist() == [0, 1, 2]


def test_words_for_crops():
    truths = scenes.load(stored("scenes/crops")).predict(CROPS)
    assert np.argmax([truths[word] for word in ("red", "green", "blue")], axis=0).tolist() == [0, 1, 2]


def test_a_predictor_trained_under_a_loss():
    assert miatt.load(stored("miatt/loss"), nn.Linear(3, 3)).predict(POINTS) == [0, 1, 2]


def test_a_self_similar_picture():
    model = collage.load(stored("collage/self_similar"))
    assert model.reached and np.abs(np.linalg.det(model.maps["F"][:, :, :2])) == pytest.approx(0.25, abs=0.02)
    assert 0 < model.predict(model.result.notes["term"]).cover.mean() < 0.5


def test_an_automaton_over_words():
    dfa = regular.load(stored("regular/tokens"))
    assert dfa.accepts([("open", "close") * 2, ("open",), ("close", "open")]).tolist() == [True, False, False]
