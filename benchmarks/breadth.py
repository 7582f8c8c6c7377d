"""Every feature through Python and through `talg`, small and large: `python -m benchmarks.breadth [GROUP ...|cold]`.

The inputs are drawn afresh on each run. A large one is ten times a small one.
"""

import os
import resource
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import algebra
from benchmarks.timing import talg
from instantiations import collage, miatt, mipll, regular, scenes

RNG = np.random.default_rng()
SEED = int(RNG.integers(1 << 30))


def mipll_jobs(scale):
    hidden = RNG.integers(0, 10, (1000 * scale, 3))
    x = (np.eye(10, 32)[hidden] + 0.15 * RNG.standard_normal((*hidden.shape, 32))).astype(np.float32)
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


def regular_jobs(scale):
    problem = regular.random_problem(32 if scale == 1 else 128, 3000 * scale, seed=SEED)
    labels = problem.target.accepts(problem.train)
    rows = (f"{word},{int(label)}\n" for word, label in zip(problem.train, labels, strict=True) if word)
    Path("words.csv").write_text("word,label\n" + "".join(rows))
    yield "fit, 3,000 words", lambda: regular.learn(*regular.read_words("words.csv")), "fit words.csv --out model"
    yield (
        "predict, the same",
        lambda: regular.load("model").accepts(regular.read_words("words.csv")[0]),
        "predict model words.csv",
    )


def scenes_jobs(scale):
    scenes.write_examples(scenes.describe(scenes.draw_scenes(16 * scale, SEED), 10), "examples.json")
    (objects,) = Path().glob("*objects.npy")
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


def collage_jobs(scale):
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


def miatt_jobs(scale):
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


def laws_jobs(scale):
    n = round(20 * scale ** (1 / 3))
    Path("ring.py").write_text(
        f"from algebra import Algebra, Sort\nA, Z = Algebra(), Sort('Z', range({n}))\n"
        f"A.define('add', [Z, Z], Z, lambda a, b: (a + b) % {n})\n"
        f"A.define('mul', [Z, Z], Z, lambda a, b: a * b % {n})\n"
    )
    yield "discovery, 8,000 triples", lambda: algebra.laws.discover(runpy.run_path("ring.py")["A"]), "ring.py:A"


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


GROUPS = {name.removesuffix("_jobs"): jobs for name, jobs in list(globals().items()) if name.endswith("_jobs")}


def measure(group):
    """Python is timed after a first call, and a command as a whole."""
    cells = {}
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for name, call, command in GROUPS[group](scale):
                whole = talg(group, *command.split())[1:] if command else None
                for _ in range(2 if scale == 1 else 1):
                    began = time.perf_counter()
                    call()
                own = cells.setdefault(name, [[], [], []])
                own[0].append(f"{time.perf_counter() - began:.2g}")
                own[1:] = ([*own[1], f"{whole[0]:.1f}"], [*own[2], f"{whole[1]:.0f}"]) if whole else ([], [])
    for name, own in cells.items():
        print(f"| {group}: {name} |", " | ".join(map(", ".join, own)), "|", flush=True)
    print(f"{group}: Python's peak was {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB", file=sys.stderr)


def cold():
    """Each group's first command from a read-only install: with nothing compiled, and once more."""
    with tempfile.TemporaryDirectory() as folder:
        for package in ("algebra", "instantiations"):
            source, ignored = Path(algebra.__file__).parents[1] / package, shutil.ignore_patterns("__pycache__")
            for own in Path(shutil.copytree(source, Path(folder, package), ignore=ignored)).glob("**/"):
                (own / "__pycache__").touch()  # a file in the folder's place stops root too
        os.chdir(folder)
        print("| command | first s | second s |\n|---|---|---|")
        for group in [group for group in GROUPS if group != "core"]:
            command = next(GROUPS[group](1))[2].split()
            environment = {**os.environ, "PYTHONPATH": folder, "XDG_CACHE_HOME": str(Path(folder, group, "cache"))}
            seconds = [talg(group, *command, environment=environment)[1] for _ in range(2)]
            print(f"| `talg {group} {command[0]}` | {seconds[0]:.1f} | {seconds[1]:.1f} |", flush=True)


if __name__ == "__main__":
    if len(groups := sys.argv[1:] or [*GROUPS, "cold"]) == 1:
        cold() if groups == ["cold"] else measure(*groups)
    else:
        print("| feature, and its small input | Python s | `talg` s | `talg` MB |\n|---|---|---|---|", flush=True)
        for group in groups:
            subprocess.run([sys.executable, "-m", "benchmarks.breadth", group], check=True)
