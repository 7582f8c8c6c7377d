"""The features that `benchmarks.breadth` times. Each group writes its inputs, drawn afresh, into the current folder.

A job is a name, a call in Python, and the same as a command if there is one. It may use what an earlier job wrote.
"""

import runpy
import string
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import algebra
from benchmarks.features_language import RNG, constraints_jobs, hard_data_jobs, lists_jobs, questions_jobs, vectors
from instantiations import collage, miatt, mipll, regular, scenes

SEED = int(RNG.integers(1 << 30))


def mipll_jobs(scale):
    x = vectors(hidden := RNG.integers(0, 10, (1000 * scale, 3)))
    lengths = RNG.integers(1, 4, len(x))
    sums, ragged = hidden.sum(axis=1), (hidden * (np.arange(3) < lengths[:, None])).sum(axis=1)
    np.savez("bags.npz", x=x, s=sums)
    np.savez("ragged.npz", x=x, s=ragged, lengths=lengths)
    np.save("x.npy", x.reshape(-1, 32))
    for name, file, sigma in (("fit", "bags", "sum"), ("unequal bags", "ragged", "sum"), ("auto", "bags", "auto")):
        yield (
            f"{name}, 1,000 bags, 10 epochs",
            lambda file=file, sigma=sigma: mipll.fit(mipll.read_bags(f"{file}.npz"), sigma, epochs=10),
            f"fit {file}.npz --operator {sigma} --epochs 10 --out model",
        )
    yield "predict, 3,000 instances", lambda: mipll.load("model").predict(np.load("x.npy")), "predict model x.npy"
    yield (
        "analyze, bags of 2",
        lambda: mipll.analyze("sum", 2 * scale),
        f"analyze --operator sum --bag-size {2 * scale}",
    )


def write_words(file, states, count):
    problem = regular.random_problem(states, count, test=0, seed=SEED)
    labels = problem.target.accepts(problem.train)
    rows = (f"{word},{int(label)}\n" for word, label in zip(problem.train, labels, strict=True) if word)
    Path(file).write_text("word,label\n" + "".join(rows))


def regular_jobs(scale):
    write_words("words.csv", 32 if scale == 1 else 128, 3000 * scale)
    yield "fit, 3,000 words", lambda: regular.learn(*regular.read_words("words.csv")), "fit words.csv --out model"
    yield (
        "predict, the same",
        lambda: regular.load("model").accepts(regular.read_words("words.csv")[0]),
        "predict model words.csv",
    )
    for method, states, count in (("search", (32, 128), 1000), ("exact", (8, 12), 100)):
        write_words(f"{method}.csv", states[scale > 1], count * scale)
        yield (
            f"{method}, {count:,} words",
            lambda method=method: regular.learn(*regular.read_words(f"{method}.csv"), method, seconds=20),
            f"fit {method}.csv --method {method} --seconds 20",
        )
    table = RNG.integers(400 * scale, size=(400 * scale, 26))
    target = regular.DFA.from_table(string.ascii_lowercase, RNG.random(len(table)) < 0.5, table)
    regular.write_examples(regular.sufficient_examples(target), "set.jsonl")
    yield (
        "completion, 10,000 transitions",
        lambda: regular.task().fit(regular.read_examples("set.jsonl")),
        "fit set.jsonl",
    )
    pattern = "|".join(map("".join, RNG.choice(list("abcd"), (50 * scale, 10))))
    yield "regex to automaton and back, 50 words", lambda: regular.DFA.from_regex(f"({pattern})x*").to_regex(), ""
    tables = RNG.integers(n := round(100 * scale**0.5), size=(2, n, 4))
    one, other = (regular.DFA.from_table("abcd", RNG.random(n) < 0.5, own) for own in tables)
    yield "intersection, 10,000 pairs of states", lambda: one & other, ""


def traces_jobs(scale):
    steps, outputs = RNG.integers(20, size=(20, 6)), RNG.integers(4, size=(20, 6))
    rows, state = [], 0
    for number, symbol in enumerate(RNG.integers(6, size=10_000 * scale).tolist()):
        state = state if number % 10 else 0
        rows.append(f"{number // 10},in{symbol},out{outputs[state, symbol]}\n")
        state = steps[state, symbol]
    Path("steps.csv").write_text("trace,input,output\n" + "".join(rows))
    yield (
        "a Mealy machine, 10,000 steps",
        lambda: regular.fit("steps.csv", kind="mealy"),
        "fit steps.csv --kind mealy --out mealy",
    )
    yield "its outputs, the same", lambda: regular.load("mealy").predict("steps.csv"), "predict mealy steps.csv"
    times = np.datetime64("2024-01-01T00:00:00") + np.arange(len(rows))
    events = [f"{row.split(',')[0]},{row.split(',')[2].strip()},{at}\n" for row, at in zip(rows, times, strict=True)]
    Path("log.csv").write_text("case,activity,time\n" + "".join(RNG.permutation(events)))
    yield "a shuffled log, 10,000 events", lambda: regular.fit("log.csv"), "fit log.csv --out log"
    yield "its scores, the same", lambda: regular.load("log").predict("log.csv"), "predict log log.csv"


def scenes_jobs(scale):
    drawn, objects = scenes.draw_scenes(16 * scale, SEED), "examples.objects.npy"
    scenes.write_examples(scenes.describe(drawn, 10), "examples.json")
    scenes.write_examples(scenes.describe(drawn, 10, relations=True), "relations.json")
    yield (
        "fit, 16 scenes, 4 epochs",
        lambda: scenes.fit(scenes.read_examples("examples.json"), epochs=4),
        "fit examples.json --epochs 4 --out model",
    )
    yield "predict, their crops", lambda: scenes.load("model").predict(np.load(objects)), f"predict model {objects}"
    formula = "red[x]&~large[y]&red[z]"
    yield (
        "ground, among them all",
        lambda: scenes.load("model").ground(formula, np.load(objects)),
        f"ground model {formula} {objects}",
    )
    yield (
        "fit with relations, the same",
        lambda: scenes.fit(scenes.read_examples("relations.json"), epochs=4),
        "fit relations.json --epochs 4",
    )


def collage_jobs(scale):
    from instantiations.collage.problems import SHAPES, random_attractor

    puzzle = collage.random_puzzle(SEED, examples=16 * scale)
    collage.write_examples("examples.json", puzzle.template, puzzle.examples)
    term, size = "F[F[tri,sq,ell,sq],tri,ell,sq]", round(256 * scale**0.5)
    yield (
        "fit, 16 pictures",
        lambda: collage.fit(*collage.read_examples("examples.json")),
        "fit examples.json --out model",
    )
    yield (
        "predict, 65,536 pixels",
        lambda: collage.load("model").write(term, "out.png", size=size),
        f"predict model {term} --size {size} --out out.png",
    )
    attractor = random_attractor(SEED).nested(collage.Polygon(SHAPES["sq"]), 6)
    collage.write_picture(attractor, "single.png", size=size // 2)
    yield (
        "one picture, 16,384 pixels",
        lambda: collage.fit_self_similar(collage.read_picture("single.png"), 4),
        "fit single.png --maps 4",
    )


def write_discs(root, count, side):
    for item in range(count):
        distance = np.hypot(*(np.indices((side, side)) / side - RNG.uniform(0.25, 0.75, (2, 1, 1))))
        for folder, radius in {"masks/tight": 0.16, "masks/loose": 0.24, "drawn": 0.19, "images": 0.2}.items():
            Path(root, folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(distance < radius).save(Path(root, folder, f"{item}.png"))


def miatt_jobs(scale):
    from instantiations.miatt.masks import read_mask_folder

    truth = RNG.integers(6, size=2000 * scale)
    labels = miatt.simulate(truth, seed=SEED)
    rows = zip(*(column.tolist() for column in (labels.item, labels.source, labels.label)), strict=True)
    Path("labels.csv").write_text("item,worker,label\n" + "".join("{},w{},c{}\n".format(*row) for row in rows))
    np.save("x.npy", 2 * np.eye(6, 32)[truth] + RNG.standard_normal((len(truth), 32)))
    yield "fit, 10,000 labels", lambda: miatt.fit(miatt.read_labels("labels.csv")), "fit labels.csv --out model"
    yield "predict, their items", lambda: miatt.load("model").labels, "predict model"
    yield (
        "evaluate, the same",
        lambda: miatt.evaluate(miatt.load("model").labels, miatt.read_labels("labels.csv")).summary(),
        "evaluate model labels.csv",
    )
    yield (
        "fit with features, 5 epochs",
        lambda: miatt.fit(miatt.read_labels("labels.csv"), np.load("x.npy"), epochs=5),
        "fit labels.csv --features x.npy --epochs 5",
    )
    write_discs("train", 8, round(16 * scale**0.5))  # an epoch has as many patches, however many the images
    write_discs(".", 5 * scale, 256)
    yield (
        "fit masks, images of 256 pixels, 1 epoch",
        lambda: miatt.fit_masks(miatt.read_masks("train/masks"), miatt.read_images("train/images"), epochs=1),
        "fit train/masks --features train/images --epochs 1 --out masks.model",
    )
    yield (
        "predict masks, 5 images of 256 x 256",
        lambda: list(map(miatt.load("masks.model").predict, miatt.read_images("images").values())),
        "predict masks.model images --out predicted",
    )
    yield (
        "evaluate masks, the same",
        lambda: miatt.evaluate_masks(read_mask_folder("drawn"), miatt.read_masks("masks")).summary(),
        "evaluate drawn masks",
    )


def laws_jobs(scale):
    n = round(20 * scale ** (1 / 3))
    Path("ring.py").write_text(
        f"from algebra import Algebra, Sort\nA, Z = Algebra(), Sort('Z', range({n}))\n"
        f"A.define('add', [Z, Z], Z, lambda a, b: (a + b) % {n})\n"
        f"A.define('mul', [Z, Z], Z, lambda a, b: a * b % {n})\n"
    )
    yield "discovery, 8,000 triples", lambda: algebra.laws.discover(runpy.run_path("ring.py")["A"]), "ring.py:A"
    law = "mul[x,add[y,z]]=add[mul[x,y],mul[x,z]]"
    yield "check, the same", lambda: algebra.laws.check(runpy.run_path("ring.py")["A"], law), f"ring.py:A --check {law}"


def core_jobs(scale):
    Z = algebra.Sort("Z", range(12))
    x, y, s = (algebra.Var(name, Z) for name in "xys")
    a, b, c = RNG.integers(12, size=(3, 2000 * scale))
    options = {"add": lambda a, b: (a + b) % 12, "mul": lambda a, b: a * b % 12, "max": max, "min": min}

    def fit(family, searched=False):
        A = algebra.Algebra()
        for name, function in options.items():
            A.define(name, [Z, Z], Z, function)
        f = A.hole("f", [Z, Z], Z, family)
        pins, objects = ({}, {Z: np.c_[c, a, b]}) if searched else ({x: a, y: b}, {})
        examples = algebra.Examples(algebra.equal(f(x, y), s), {**pins, s: (a * b + a) % 12}, objects)
        return algebra.Task(A).fit(examples)

    grammar = algebra.Grammar("E -> add[E, E] | mul[E, E] | max[E, E] | a | b")
    yield "`Choice`, 2,000 examples, searched", lambda: fit(algebra.Choice(options), True), ""
    yield "`Table`, 2,000 examples", lambda: fit(algebra.Table()), ""
    yield "`Grammar`, 2,000 examples", lambda: fit(grammar), ""

    def written_out():
        A, rows = algebra.Algebra(), np.c_[a, b, c][: len(a) // 2].tolist()
        f = A.hole("f", [Z, Z], Z, algebra.Table())
        return algebra.Task(A).fit(
            [algebra.Example(algebra.equal(f(f(p, q), r), (p + q + r) % 12)) for p, q, r in rows]
        )

    yield "`Table` from `Example`s, 1,000 with terms of their own", written_out, ""

    from torch import nn

    A, Vector = algebra.Algebra(), algebra.Sort("Vector")
    label = A.hole("label", [Vector], Z, algebra.Neural(nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 12))))
    u, v, larger = algebra.Var("u", Vector), algebra.Var("v", Vector), A.define("max", [Z, Z], Z, max)
    pins = {u: vectors(a % 10), v: vectors(b % 10), s: np.maximum(a % 10, b % 10)}
    task, examples = algebra.Task(A), algebra.Examples(algebra.equal(larger(label(u), label(v)), s), pins)
    yield "`Neural`, 2,000 examples, 5 epochs", lambda: task.fit(examples, epochs=5), ""
    result = task.fit(examples, epochs=1)
    yield "saving and loading that", lambda: (result.save("model"), task.load("model")), ""


def sweeps_jobs(scale):
    def job(points, seed):
        return {"mean": np.random.default_rng(seed).random(points).mean()}

    def run(folder, workers):
        return algebra.sweep(job, {"points": [10, 1000]}, seeds=50 * scale, folder=folder, workers=workers)

    yield "100 short jobs, on two workers", lambda: run(tempfile.mkdtemp(dir="."), 2), ""
    run("finished", 1)
    yield "reading them back", lambda: algebra.read_runs("finished"), ""


GROUPS = {
    "mipll": mipll_jobs,
    "regular": regular_jobs,
    "traces": traces_jobs,
    "scenes": scenes_jobs,
    "collage": collage_jobs,
    "miatt": miatt_jobs,
    "laws": laws_jobs,
    "core": core_jobs,
    "lists": lists_jobs,
    "constraints": constraints_jobs,
    "questions": questions_jobs,
    "hard-data": hard_data_jobs,
    "sweeps": sweeps_jobs,
}
