"""Several inaccurate targets: `python -m benchmarks.miatt PART [...]`.

The parts `choose_consensus` and `choose_features` compare the defaults with their neighbours, on simulated crowds and
on validation splits. The parts crowds, simulated, scale, features, masks and ranking use neither.
"""

import csv
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.timing import data_folder, milliseconds, verdict
from instantiations import miatt
from instantiations.common.images import read_rgb
from instantiations.miatt.masks import read_mask_folder
from instantiations.miatt.reliability import inference
from instantiations.miatt.reliability.crowds import KINDS
from instantiations.mipll import read_mnist

SETS = ("bluebird", "dog", "rte", "web")
TARGETS = {"labelme": 0.87, "music_genre": 0.71}
TRAINING_SUBJECTS = 10  # of 14

CONSENSUS_CHOICES = {
    "the defaults": {},
    "even errors weigh 0.05": {"_EVEN": 0.05},
    "even errors weigh 1": {"_EVEN": 1.0},
    "at most 8 rounds": {"_ROUNDS": 8},
    "at most 100 rounds": {"_ROUNDS": 100},
    "priors of at least 0.5 labels": {"_STRENGTHS": (0.5, 1000.0)},
    "priors of at least 8 labels": {"_STRENGTHS": (8.0, 1000.0)},
    "no liking for labels": {"_HABIT_STRENGTHS": (1e4, 1e4)},
}
FEATURE_CHOICES = {  # constants of `networks`, and options of the fit
    "the defaults": ({}, {}),
    "half the noise": ({"_NOISE": 1.2, "_MOST_NOISE": 0.7}, {}),
    "1.5 times the noise": ({"_NOISE": 3.6, "_MOST_NOISE": 2.1}, {}),
    "confusions at pace 3": ({"_PACE": 3.0}, {}),
    "confusions at pace 30": ({"_PACE": 30.0}, {}),
    "half the steps": ({}, {"steps": 0.5}),
    "twice the steps": ({}, {"steps": 2}),
    "half the steps, of 128 items": ({}, {"steps": 0.5, "batch_size": 128}),
}


def dawid_skene(frame):
    from crowdkit.aggregation import DawidSkene

    with warnings.catch_warnings(action="ignore"):
        return DawidSkene(n_iter=100).fit_predict(frame)


def accuracy(found, truth):
    return np.mean([found[item] == label for item, label in truth.items()])


def crowds():
    """Both start from the same data frame and end with a label for each item."""
    import pandas

    rows = []
    for name in SETS:
        folder = data_folder() / "annotators/truth_inference" / name
        frame = pandas.read_csv(folder / "label.csv").rename(columns={"item": "task"})
        truth = pandas.read_csv(folder / "truth.csv").set_index("item").truth
        ways = [lambda frame=frame: miatt.fit(frame).labels, lambda frame=frame: dawid_skene(frame)]
        rows.append([*(accuracy(way(), truth) for way in ways), *milliseconds(ways)])
        print("{:9} ours {:.4f}  Dawid-Skene {:.4f}  {:.1f} ms against {:.0f} ms".format(name, *rows[-1]))
    ours, theirs, our_time, their_time = np.array(rows).T
    print(f"mean {ours.mean():.4f} against {theirs.mean():.4f}: {verdict(ours.mean() > theirs.mean())}")
    print(f"worst set {(ours - theirs).min():+.4f}: {verdict((ours - theirs).min() >= -0.01)}")
    print(f"at least {(their_time / our_time).min():.1f}x as fast: {verdict((their_time / our_time).min() >= 5)}")


def simulated_crowds(seeds):
    """For each kind of crowd, the labels and the true classes for each seed."""
    cases = {kind: {"kind": kind} for kind in KINDS}
    cases |= {"sparse": {"sources": 500, "each": 3}, "30 classes": {}, "one class in 90%": {}}
    for name, options in cases.items():
        shares = {"30 classes": [1 / 30] * 30, "one class in 90%": [0.9, 0.06, 0.04]}.get(name, [0.25] * 4)
        truths = {seed: np.random.default_rng(seed + 10).choice(len(shares), 1000, p=shares) for seed in seeds}
        yield (
            name,
            [(miatt.simulate(true, seed=seed, **options), dict(enumerate(true))) for seed, true in truths.items()],
        )


def simulated(first=3000):
    """Also the real labels of the two sets with features, without those."""
    import pandas

    real = []
    for name in TARGETS:
        labels, (_, truth), _ = with_features(name)
        real.append((name, [(labels, {item: truth[item] for item in labels.names.items})]))
    for name, crowds in [*simulated_crowds(range(int(first), int(first) + 3)), *real]:
        rows = []
        for labels, truth in crowds:
            items, _, classes = map(np.array, labels.names)
            frame = pandas.DataFrame(
                {"task": items[labels.item], "worker": labels.source, "label": classes[labels.label]}
            )
            majority = dict(zip(items, classes[votes(labels).argmax(axis=1)], strict=True))
            rows.append([accuracy(found, truth) for found in (miatt.fit(labels).labels, dawid_skene(frame), majority)])
        print("{:17} ours {:.3f}  Dawid-Skene {:.3f}  majority {:.3f}".format(name, *np.mean(rows, axis=0)))


def choose_consensus():
    """A default gives way to a choice whose mean is better by 0.002, if no kind of crowd loses 0.005."""
    crowds, defaults = dict(simulated_crowds(range(2000, 2005))), None
    for name, constants in CONSENSUS_CHOICES.items():
        with mock.patch.dict(vars(inference), constants):
            found = [[accuracy(miatt.fit(labels).labels, truth) for labels, truth in kind] for kind in crowds.values()]
        means = np.mean(found, axis=1)
        defaults = means if defaults is None else defaults
        print(f"{name:32} {means.mean():.4f}, by kind {min(means - defaults):+.4f} to {max(means - defaults):+.4f}")


def votes(labels):
    """[item, class], with ties broken at random."""
    counts = np.random.default_rng(0).random((len(labels.names.items), len(labels.names.classes))) / 2
    np.add.at(counts, (labels.item, labels.label), 1)
    return counts


def scale():
    """A million labels from 2,000 sources."""
    for classes in (2, 10, 200):
        truth = np.random.default_rng(0).integers(classes, size=200_000)
        labels = miatt.simulate(truth, "spammers", sources=2000, seed=1)
        began = time.perf_counter()
        right = np.mean(list(miatt.fit(labels).labels.values()) == truth)
        print(f"{classes} classes: fit {time.perf_counter() - began:.1f} s, accuracy {right:.3f}")
        if classes == 10:
            with tempfile.TemporaryDirectory() as folder:
                rows = map(
                    "item{},worker{},class{}\n".format,
                    *(c.tolist() for c in (labels.item, labels.source, labels.label)),
                )
                Path(folder, "labels.csv").write_text("item,worker,label\n" + "".join(rows))
                for command in ("fit labels.csv --out model", "predict model", "evaluate model labels.csv"):
                    talg, began = Path(sys.executable).with_name("talg"), time.perf_counter()
                    subprocess.run([talg, "miatt", *command.split()], cwd=folder, check=True, capture_output=True)
                    print(f"  talg miatt {command}: {time.perf_counter() - began:.1f} s")


def with_features(name):
    """The crowd's labels, the features and gold of their items, and those of the test set."""
    folder = data_folder() / "annotators" / name
    if name == "labelme":
        parts = [
            (np.load(folder / f"LabelMe_VGG_avg_{part}.npy"), np.loadtxt(folder / f"LabelMe_Z_{part}.txt").astype(int))
            for part in ("train", "test")
        ]
        return miatt.Labels.of(np.loadtxt(folder / "answers.txt").astype(int), missing=-1), *parts
    answers, train, test = (
        np.array(list(csv.reader((folder / f"music_genre_{part}.csv").read_text().splitlines()))[1:])
        for part in ("answers", "gold", "test")
    )
    row = {clip: number for number, clip in enumerate(train[:, 0])}
    labels = miatt.Labels([row[clip] for clip in answers[:, 0]], answers[:, 1], answers[:, 2])
    return labels, *((part[:, 1:-1].astype(float), part[:, -1]) for part in (train, test))


def validation_split(name):
    """As `with_features`, but the last part is for choosing settings, and no test item is in it.

    LabelMe has such a part. Of the music, a third of the training clips is held out with its gold.
    """
    labels, (train, truth), _ = with_features(name)
    if name == "labelme":
        folder = data_folder() / "annotators" / name
        gold = np.loadtxt(folder / "LabelMe_Z_valid.txt").astype(int)
        return labels, (train, truth), (np.load(folder / "LabelMe_VGG_avg_valid.npy"), gold)
    items, sources, classes = map(np.array, labels.names)
    kept = items[labels.item] % 3 > 0
    fewer = miatt.Labels(items[labels.item[kept]], sources[labels.source[kept]], classes[labels.label[kept]])
    return fewer, (train, truth), (train[::3], truth[::3])


def choose_features(seeds=2):
    """A default gives way to a choice whose mean is better by 0.01, or as good in half the time."""
    from instantiations.miatt.training import classifying, networks

    for name, (constants, change) in FEATURE_CHOICES.items():
        options, means, began = dict(change), {}, time.process_time()
        steps = round(classifying._STEPS * options.pop("steps", 1))
        with mock.patch.dict(vars(networks), constants), mock.patch.object(classifying, "_STEPS", steps):
            for labelled in TARGETS:
                labels, (train, _), (held_out, gold) = validation_split(labelled)
                models = [miatt.fit(labels, train, seed=seed, **options) for seed in range(int(seeds))]
                means[labelled] = np.mean([model.predict(held_out) == gold for model in models])
        shown = ", ".join(f"{labelled} {mean:.4f}" for labelled, mean in means.items())
        print(f"{name:30} {shown}, mean {np.mean([*means.values()]):.4f}, {time.process_time() - began:.0f} CPU s")


def crowd_on_mnist():
    """As `with_features`: three labels for each of 2,000 digits, by a simulated crowd that confuses classes."""
    (images, digits), (unseen, answers) = read_mnist(data_folder() / "mnist")
    labels = miatt.simulate(digits[:2000], "confused", sources=30, each=3, seed=3000)
    return labels, (images[:2000], digits[:2000]), (unseen, answers)


def features(seeds=5, *methods):
    """On the test sets. `features 2 reliability` takes two seeds and one method."""
    for name in (*TARGETS, "mnist"):
        labels, (train, truth), (test, gold) = crowd_on_mnist() if name == "mnist" else with_features(name)
        for method in methods or ("reliability", "mean target"):
            began, loss = time.process_time(), None if method == "reliability" else miatt.Loss(method="B")
            count = 1 if name == "mnist" else int(seeds)
            models = [miatt.fit(labels, train, loss=loss, seed=seed) for seed in range(count)]
            right = [np.mean(model.predict(test) == gold) for model in models]
            seen = np.mean([accuracy(truth, model.labels) for model in models])
            seconds = (time.process_time() - began) / len(models)
            met = verdict(np.mean(right) >= TARGETS[name]) if name in TARGETS and not loss else ""
            print(
                f"{name}, {method}: {np.mean(right):.4f} {np.round(right, 3)}, labelled items {seen:.4f}, "
                f"{seconds:.1f} CPU s each {met}"
            )


def masks(*chosen):
    """CHASE_DB1, split by subject. `masks "Dice A"` trains under one loss."""
    folder = data_folder() / "annotators/chase_db1"
    images = {path.stem: read_rgb(path) for path in sorted(folder.glob("*.jpg"))}
    drawn = {name: mask for name, mask in read_mask_folder(folder).items() if name not in images}
    train, test = (
        {
            who: {i: drawn[f"{i}_{who}"] for i in images if (int(i[6:8]) <= TRAINING_SUBJECTS) == part}
            for who in ("1stHO", "2ndHO")
        }
        for part in (True, False)
    )
    for name, own in (("test", test), ("all", {who: train[who] | test[who] for who in test})):
        between = miatt.evaluate_masks(own["1stHO"], {"2ndHO": own["2ndHO"]}).dice.mean()
        print(f"the observers with each other, {name}: {between:.4f}")
    losses = {f"Dice {method}": miatt.Loss("dice", method) for method in ("A", "B", "hybrid")}
    for name, loss in {**losses, "cross entropy": miatt.Loss()}.items():
        if chosen and name not in chosen:
            continue
        began = time.process_time()
        model = miatt.fit_masks(train, images, loss=loss)
        seconds, predicted = time.process_time() - began, {i: model.predict(images[i]) for i in test["1stHO"]}
        report = miatt.evaluate_masks(predicted, test)
        dice = {row["target"]: round(row["dice"], 4) for row in report.table()}
        print(f"{name}: {dice}, Score {report.summary()['score']:.3f}, {seconds:.0f} CPU s", flush=True)


def range_of_models(labels, train, test, gold):
    """Predictions for the crowd's items by 48 models that never saw those items, under the labels that taught them."""
    from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm, tree
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import StandardScaler

    learners = [
        linear_model.RidgeClassifier(100),
        svm.SVC(),
        naive_bayes.GaussianNB(),
        neighbors.KNeighborsClassifier(5),
        tree.DecisionTreeClassifier(max_features="sqrt", random_state=0),
        ensemble.ExtraTreesClassifier(30, random_state=0),
    ]
    scaler, rng = StandardScaler().fit(train), np.random.default_rng(0)
    train, test, majority = scaler.transform(train), scaler.transform(test), np.empty(len(train), gold.dtype)
    majority[labels.names.items] = np.array(labels.names.classes)[votes(labels).argmax(axis=1)]
    found = []
    for learner in learners:
        for share in (0.15, 0.3, 0.6, 1):
            rows = rng.permutation(len(test))[: int(share * len(test))]
            found += [learner.fit(test[rows], gold[rows]).predict(train), np.empty_like(majority)]
            for seen, unseen in KFold(3, shuffle=True, random_state=0).split(train):
                rows = rng.permutation(seen)[: int(share * len(seen))]
                found[-1][unseen] = learner.fit(train[rows], majority[rows]).predict(train[unseen])
    return found, majority


def ranking(picture=None):
    """Kendall's tau with accuracy on gold. `ranking FILE.png` also draws the best model's failures on music."""
    from scipy.stats import kendalltau

    for name in TARGETS:
        labels, (train, truth), test = with_features(name)
        predictions, majority = range_of_models(labels, train, *test)
        right, model = np.mean(np.array(predictions) == truth, axis=1), miatt.fit(labels)
        plain = [miatt.evaluate(own, labels).summary() for own in predictions]
        scores = {key: [own[key] for own in plain] for key in ("score", "ternary", "agreement")}
        weighted = [miatt.evaluate(own, labels, weights=model.accuracies) for own in predictions]
        scores["score, weighted"] = [report.score.mean() for report in weighted]
        scores["accuracy on the majority"] = np.mean(np.array(predictions) == majority, axis=1)
        scores["accuracy on the consensus"] = [accuracy(own, model.labels) for own in predictions]
        best = np.argsort(-right)[: len(right) // 3]
        print(f"{name}: {len(right)} models from {right.min():.3f} to {right.max():.3f}")
        for key, values in scores.items():
            values = np.array(values)
            every, top = kendalltau(values, right)[0], kendalltau(values[best], right[best])[0]
            lost = right.max() - right[values.argmax()]
            print(f"  {key:26} all {every:.2f}  best third {top:.2f}  its choice loses {lost:.3f}")
    if picture:
        miatt.evaluate(predictions[best[0]], labels).plot().savefig(picture, dpi=100)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (crowds, simulated, scale, features, masks, ranking)}
    named = sys.argv[1:2] or list(parts)
    parts |= {part.__name__: part for part in (choose_consensus, choose_features)}
    for part in named:
        parts[part](*sys.argv[2:])
