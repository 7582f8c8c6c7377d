import itertools
import json

import numpy as np
import pytest

from algebra import DoubtWarning, Example, InputError, Task, reference
from instantiations import scenes
from instantiations.scenes.data.scoring import only_assignment
from instantiations.scenes.template import Object

GOOD = [{"formula": "red[x] & left[x, y]", "objects": [0, 1]}, {"formula": "blue[x] & left[y, x]", "objects": [2, 3]}]


@pytest.fixture
def read(tmp_path):
    def run(example, **changes):
        np.save(tmp_path / "o.npy", np.eye(4))
        np.save(tmp_path / "short.npy", np.eye(3))
        np.save(tmp_path / "nan.npy", np.diag([1, 1, np.nan, 1]))
        content = {"objects": "o.npy", "groups": {"color": ["red", "blue"]}, "examples": [*GOOD, example], **changes}
        (tmp_path / "e.json").write_text(json.dumps(content))
        return scenes.read_examples(tmp_path / "e.json")

    return run


def test_a_file_reads_back(read, tmp_path):
    first = read({"formula": "`very big`[x]", "objects": [3.0], "holds": False, "id": 7}, positions="o.npy")
    assert first.arities == {"red": 1, "blue": 1, "left": 2, "very big": 1}
    scenes.write_examples(first, tmp_path / "again.json")
    again = scenes.read_examples(tmp_path / "again.json")
    assert (again.examples, again.groups, again.arities) == (first.examples, first.groups, first.arities)
    assert again.examples[2] == ("`very big`[x]", (3,), False)
    assert np.array_equal(again.positions, np.eye(4))


@pytest.mark.parametrize(
    ("example", "changes", "message"),
    [
        ({"formula": "red[x] & bleu[y]"}, {"predicates": ["left"]}, "2: unknown predicate 'bleu'.*'blue'.*column 10"),
        ({"formula": "big[x]"}, {"predicates": ["left"]}, "example 2: unknown predicate 'big'.*column 1 "),
        ({"formula": "red[x] & left[x]"}, {}, "example 2: left takes 2 arguments, not 1.*column 10"),
        ({"formula": "blue[x, y]"}, {}, "example 2: blue takes 1 argument, not 2.*column 1 "),
        ({"formula": "red[x] &"}, {}, "example 2: .*ends too early, at column 9"),
        ({"formula": "red[x] & red[y] & red[z]"}, {}, r"example 2: .*\(x, y, z\) than .*objects \(2\).*column 23"),
        ({"formula": "(∃z. red[z]) & left[x, y] & red[z]"}, {}, "example 2: .*none is left for z .at column 33"),
        ({"objects": [0, 4]}, {}, "example 2: there is no object 4; .* from 0 to 3"),
        ({"objects": [-1]}, {}, "example 2: there is no object -1"),
        ({"objects": [0.5]}, {}, "example 2: there is no object 0.5"),
        ({"objects": [1, 1]}, {}, "example 2: it lists object 1 twice"),
        ({"holds": "false"}, {}, "example 2: holds must be true or false"),
        ({"label": False}, {}, "example 2: the key 'label' would have no effect"),
        ({"hold": False}, {}, "example 2: unknown key 'hold'"),
        ({}, {"group": {}}, "unknown key 'group'"),
        ({}, {"groups": {"a": ["red", "blue"], "b": ["red", "big"]}}, "red stands twice"),
        ({}, {"groups": {"a": ["red"]}}, "needs two predicates"),
        ({}, {"examples": []}, "there are no examples"),
        ({}, {"objects": "none.npy"}, "none.npy: No such file"),
        ({}, {"objects": "nan.npy"}, "objects, row 2: it holds NaN"),
        ({}, {"positions": "short.npy"}, r"positions must be \[4, P\]"),
    ],
)
def test_faults_are_named(read, example, changes, message):
    with pytest.raises(InputError, match=f"e.json: .*{message}"):
        read({"formula": "red[x]", "objects": [0, 1], **example}, **changes)


def test_no_word_is_refused_for_its_spelling_but_rare_and_twin_words_are_doubted():
    said = [("shiny[x] & left[x, y]", [0, 1]), ("Shiny[x] & red[x]", [1])] * 5
    said += [("lfet[x, y]", [0, 1]), ("bleu[x] & dull[x]", [0])]
    with pytest.warns(DoubtWarning):
        model = scenes.fit(scenes.Descriptions(np.eye(2), said, {"color": ["red", "blue"]}), epochs=1)
    assert list(model.arities) == ["red", "blue", "shiny", "left", "Shiny", "lfet", "bleu", "dull"]
    findings = {doubt.kind: doubt.finding for doubt in model.doubts}
    assert findings["rare words"] == "fewer than three descriptions use lfet (like left), bleu, dull"
    assert findings["spelling"].startswith("shiny and Shiny ")


def test_descriptions_are_as_true_as_they_are_marked(world):
    known = world(12)
    grammar = "D -> W & ~shape[y] & relation[x, y] | (W | ~W) & W | (forall y. shape[y] -> W)\nW -> color[x] | shiny[x]"
    descriptions = scenes.describe(known, 6, grammar=grammar, false=0.4)
    firsts = np.cumsum([0, *map(len, known)]).tolist()
    assert len(descriptions) == 72
    assert {example.holds for example in descriptions.examples} == {True, False}
    for term, (formula, rows, holds) in zip(descriptions.terms, descriptions.examples, strict=True):
        scene = known[firsts.index(rows[0])]
        meanings = {name: lambda *i, t=scene.facts[name]: float(t[i]) for name in descriptions.arities}
        algebra, objects = scenes.Template(descriptions.arities).algebra.fill(meanings), {Object: range(len(scene))}
        assert reference.total(Task(algebra), Example(term, objects)) == holds
        cases = [
            dict(zip(term.variables, p, strict=True))
            for p in itertools.permutations(*objects.values(), len(term.variables))
        ]
        fitting = [{v.name: p for v, p in c.items()} for c in cases if reference.evaluate(algebra, term, c, objects)]
        assert only_assignment(formula, scene) == (fitting[0] if len(fitting) == 1 else None)


def test_clevr(clevr_file, tmp_path):
    plain, pictured = scenes.read_clevr(clevr_file), scenes.read_clevr(clevr_file, tmp_path)
    assert (len(plain), len(pictured), plain[0].objects.shape) == (2, 1, (2, 15))
    assert plain[0].facts["left"].tolist() == [[False, True], [False, False]]  # the red one is left of the blue
    assert pictured[0].objects[:, 20, 20].tolist() == [[255, 0, 0], [0, 0, 255]]
    clevr_file.write_text(clevr_file.read_text().replace("[[1], []]", '[["1"], []]'))
    with pytest.raises(InputError, match=r"scene 0: relationships, right of object 0: .* '1'; .*without quotes"):
        scenes.read_clevr(clevr_file)
    clevr_file.write_text(clevr_file.read_text().replace('"shape"', '"form"'))
    with pytest.raises(InputError, match="scene 0 has no 'shape'"):
        scenes.read_clevr(clevr_file)


def test_real_clevr_relations_follow_the_pixels(data):
    for scene in scenes.read_clevr(data / "clevr/scenes/CLEVR_train_scenes_1000.json", data / "clevr/images")[:20]:
        nearer, farther = np.nonzero(scene.facts["front"])
        assert (scene.circles[nearer, 1] > scene.circles[farther, 1]).mean() > 0.7
