import csv
import itertools
import json
import math
import operator

import numpy as np
import pytest
import torch
import typer
from typer.testing import CliRunner

from algebra import InputError, Run, read_runs
from instantiations.mipll import Bags, fit, paper, protocol
from instantiations.mipll.paper import cli, jobs, plots, reproducing, studies
from instantiations.mipll.paper.metrics import Sample, operator_metrics, paper_metrics
from instantiations.mipll.paper.tables import Table


def sample_of(x, hidden, sigma=operator.add, results=7):
    labels = [sigma(*row) for row in hidden.tolist()]
    others = (np.array(labels) + np.random.default_rng(0).integers(1, results, len(labels))) % results
    return Sample(Bags(x, np.c_[others, labels]), labels, hidden)


def linear():
    torch.manual_seed(0)
    return torch.nn.Linear(4, 4)


@pytest.mark.parametrize("loss", paper.LOSSES)
def test_each_loss_is_its_formula(loss, vectors):
    sample = sample_of(*vectors(20, 2), operator.mul, results=5)
    method = paper.Method(loss, "product", 4, linear(), [2])
    instance = method.fit(sample.bags, sample.labels, epochs=3, learning_rate=0.1).algebra
    trained, logits = method.trained[instance], torch.tensor(method.predictions(instance, sample.bags)[0])
    values = trained.requires_grad_(False)(logits.unbind(1), np.arange(20)).tolist()
    for x, label, candidates, value in zip(sample.bags.x, sample.labels, sample.bags.s, values, strict=True):
        q = instance["classify"].probabilities(x)
        q = np.full_like(q, 0.25) if loss == "no-cp" else q
        chance = dict.fromkeys(sorted({a * b for a in range(4) for b in range(4)}), 0.0)
        for a, b in itertools.product(range(4), repeat=2):
            chance[a * b] += q[0, a] * q[1, b]
        entropy = -(q * np.log(q)).sum() / 2
        if loss in ("no-tp", "op-only"):
            direct = trained.head(torch.tensor(q).view(1, 8)).softmax(1)[0, list(chance).index(label)]
            expected = -math.log(direct) + 0.05 * entropy * (loss == "no-tp")
        else:
            weight, hard, listed = trained.mix.softmax(0)[1].item(), q.argmax(1).prod(), set(candidates) & set(chance)
            assert weight != pytest.approx(0.3)
            expected = -math.log((1 - weight) * chance[label] + weight / len(listed))
            expected -= math.log(sum(chance[own] for own in listed))
            expected += 0.05 * entropy + 0.5 * sum((p - (own == hard)) ** 2 for own, p in chance.items())
        assert value == pytest.approx(expected, abs=1e-4)


def test_a_blind_model_scores_well_only_on_the_papers_bag_accuracy():
    """Hidden labels (0, 3) (1, 1) (3, 3) (1, 2); the model is right on three instances of the first two bags."""
    hidden = np.array([[0, 3], [1, 1], [3, 3], [1, 2]])
    sample = Sample(Bags(np.zeros((4, 2, 4)), [[3, 0], [2, 6], [6, 1], [3, 5]]), [3, 2, 6, 3], hidden)
    method = paper.Method("no-cp", "sum", 4, linear(), [2])
    prediction = method.predictions(method.fit(sample.bags, sample.labels, epochs=1).algebra, sample.bags)[1]
    predicted = np.array([[0, 3], [1, 0], [0, 0], [2, 1]])
    found = paper_metrics(method, 9 * np.eye(4, dtype=np.float32)[predicted], prediction, sample)
    assert found == pytest.approx(
        {
            "paper_bag_accuracy": 3 / 4,  # the likelier candidate, whatever the instances
            "bag_accuracy": 2 / 4,
            "constraint": 2 / 4,
            "instance_accuracy": 3 / 8,
            "stuck": True,
            "macro_f1": (2 / 5 + 2 / 5 + 0 + 2 / 4) / 4,
            "bag_minus_constraint": 1 / 4,
            "bag_minus_instance": 3 / 8,
        }
    )
    assert operator_metrics(predicted, sample, "product", ["sum", "product"]) == {
        "cons_score": -4,
        "cons_ratio": 0,
        "ratio_margin": -0.5,
    }


def test_the_weight_of_the_true_operator_passes_nine_tenths(vectors):
    x, hidden = vectors(640, 2)
    sample = sample_of(x, hidden, operator.xor, results=4)
    weights = paper.weigh_operators(sample.bags, 20 * x, "auto", sample.labels, epochs=8)
    epoch, own = weights.settled_at("xor"), [entry["xor"] for entry in weights.history]
    assert weights.operator == "xor" and own[epoch - 2] <= 0.9 < own[epoch - 1] and weights.settled_at("sum") is None
    assert weights.margin("xor") > 0.9 and sum(weights.history[-1].values()) == pytest.approx(1)
    with pytest.raises(InputError, match=r"logits \[640, 2, classes\]"):
        paper.weigh_operators(sample.bags, x[:5])


def test_fit_takes_the_loss(vectors):
    """From candidate sets alone, with bags of two sizes and an anchor."""
    (x, hidden), (anchor_x, anchor_y) = vectors(256, 2), vectors(1, seed=1)
    lengths = np.where(np.arange(256) < 20, 1, 2)
    hidden[:20, 1] = 0
    bags = Bags(x, sample_of(x, hidden).bags.s, lengths, anchor_x, anchor_y)
    model = fit(bags, "sum", classes=4, classifier=linear(), validation=bags, loss="paper", learning_rate=0.1)
    assert (model.predict(x[:, 0]) == hidden[:, 0]).all()
    assert len(model.result.history) == 15 and model.result.notes["loss"] == "paper"
    with pytest.raises(InputError, match="unknown loss 'none'"):
        fit(bags, "sum", loss="none")


def test_noise_reaches_the_training_labels_only():
    trial = jobs.Trial(protocol.digits(None), None, "sum", bags=600, noise=0.5, seed=0)
    wrong = [np.mean(own.hidden.sum(axis=1) != own.labels) for own in (trial.training, trial.held_out)]
    assert wrong == [pytest.approx(0.5, abs=0.06), 0]
    assert all(label in row for label, row in zip(trial.training.labels, trial.training.bags.s, strict=True))


def test_a_table_sets_the_papers_figures_beside_ours():
    rows = list(studies.rows("noise", "sum", 2000, [0.5, 0.7]))
    ratios = [(rows[0], 0.8), (rows[0], 0.6), (rows[1], 0.1)]
    runs = [Run({**row.job, "seed": seed}, {"3": {"cons_ratio": ratio}}) for seed, (row, ratio) in enumerate(ratios)]
    table = Table("noise", rows, runs, "MNIST")
    assert "| sum | paper's loss | 0.5 | 2 |  |  | **0.700 ± 0.141** [≥ 0.85] |  |" in table.markdown()
    assert "| 0.7 | 1 |  |  | 0.100 [collapsed] |" in table.markdown() and studies.DEFAULT not in table.markdown()
    assert [record["differs"] for record in csv.DictReader(table.csv().splitlines())] == ["True", "False"]
    assert {record["source"] for record in table.records()} == {"MNIST"}


def test_seeds_that_found_no_operator_are_not_hidden():
    rows = list(studies.rows("operator-choice", "sum", 2000, []))
    results = [{"selected": False}, {"selected": True, "cons_ratio": 0.9}]
    runs = [Run({**rows[-1].job, "seed": seed}, result) for seed, result in enumerate(results)]
    assert "| 2 | 0.50 |  | 0.900 (1 of 2 seeds) |" in Table("operator-choice", rows, runs, "MNIST").markdown()
    (axes,) = plots.picture(Table("operator-choice", rows, runs[:1], "MNIST")).axes
    assert [list(line.get_ydata()) for line in axes.lines] == [[0]]


def test_labels_are_one_for_each_bag_and_predictions_are_for_one_size(vectors):
    sample, method = sample_of(*vectors(6, 2)), paper.Method("paper", "sum", 4, linear(), [2])
    target = method.outcomes.supervision(sample.bags, tuple(sample.labels))["target"]
    assert [list(method.outcomes.columns)[place] for place in target.argmax(axis=1)] == sample.labels
    with pytest.raises(InputError, match=r"for each bag, \[6\], not \[5\]"):
        method.fit(sample.bags, sample.labels[:5])
    with pytest.raises(InputError, match="bags of one size"):
        method.predictions(method.template.algebra, Bags(sample.bags.x, sample.bags.s, [2, 2, 2, 2, 2, 1]))


def test_by_default_the_seeds_are_the_papers(tmp_path, monkeypatch):
    def counted(function, settings, **_):
        seeds = {noise: {job["seed"] for job in settings if job["noise"] == noise} for noise in (0, 0.5)}
        assert seeds == {0: set(range(20)), 0.5: set(range(10))}
        raise StopIteration

    monkeypatch.setattr(reproducing, "sweep", counted)
    with pytest.raises(StopIteration):
        paper.reproduce(tmp_path)


def test_the_command_runs_each_study_and_goes_on_where_it_stopped(tmp_path):
    small = {"seeds": 1, "operators": "sum", "rates": [0.5], "bags": 20, "workers": 0}
    paper.reproduce(tmp_path, methods="paper", **small)
    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "runs").glob("[!.]*")}
    assert len(stamps) == 9  # of 15 rows: the trained classifiers are shared
    app = typer.Typer()
    app.command()(cli.reproduce)
    options = f"--out {tmp_path} --seeds 1 --operator sum --rate 0.5 --bags 20 --method paper --json"
    tables = json.loads(CliRunner().invoke(app, options, catch_exceptions=False).stdout)
    assert stamps == {path: path.stat().st_mtime_ns for path in (tmp_path / "runs").glob("[!.]*")}
    assert list(tables) == list(studies.STUDIES)
    for name, study in studies.STUDIES.items():
        assert {record["metric"] for record in tables[name]} >= set(study.metrics) - {"convergence_epoch"}
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG") and (tmp_path / f"{name}.csv").exists()
        assert study.title in (tmp_path / "results.md").read_text("utf-8")
    assert len(read_runs(tmp_path / "runs")) == 9


def test_our_default_is_measured_on_the_same_bags():
    trial = jobs.Trial(protocol.digits(None), None, "sum", bags=64, noise=0.3, seed=0)
    trial.options["epochs"] = 1
    found = trial.default(find_operator=False)
    assert found["cons_score"] == round(jobs.HELD_OUT * (2 * found["cons_ratio"] - 1))
    assert trial.default(find_operator=True) == {"selected": False}  # one step of training convinces nobody


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"studies": ["nois"]}, "unknown study 'nois'; choose from ablations"),
        ({"operators": ["max"]}, "unknown operator"),
        ({"studies": []}, "no study is given"),
        ({"rates": [50]}, "between 0 and 1"),
        ({"studies": "Weak_Classifier", "methods": "ours"}, "only in the studies"),
    ],
)
def test_bad_choices(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        paper.reproduce(tmp_path, **options)
