"""Learn collages from fresh random problems, and time large drawings: `python -m benchmarks.collage [PART ...]`.

The parts are flat, nested, two, flipped, grid, baseline, paper, single and drawing. `--first SEED` moves the seeds.
Times are CPU seconds.
"""

import argparse
import resource
import statistics
import time
import warnings

import numpy as np

from algebra import DoubtWarning, Solution
from benchmarks.timing import verdict
from instantiations import collage
from instantiations.collage.pictures import UNIT_WINDOW
from instantiations.collage.problems import PAPER_F, SHAPES, SIERPINSKI, random_attractor, random_puzzle, random_term

PROBLEMS, SOLVED_IOU, MOST_ERROR, SECONDS = 20, 0.95, 0.005, 5
tri, sq, ell = map(collage.Polygon, SHAPES.values())


def grid_puzzle(seed):
    """Quarters in any order, each turned by right angles or mirrored. All examples are nested, so all look alike."""
    rng, matrices = np.random.default_rng(seed), []
    for corner in rng.permutation(sq.corners):
        linear = rng.permutation(np.eye(2)) * rng.choice([-0.5, 0.5], 2)
        matrices.append(np.c_[linear, 0.25 + corner / 2 - linear @ [0.5, 0.5]])
    truth = collage.Template(SHAPES, {"F": matrices})
    return collage.Puzzle.of(truth, ["F"], [random_term(truth, 2, rng) for _ in range(16)])


# how a problem is made from a seed, and how many must be solved
KINDS = {
    "flat": (random_puzzle, 19),
    "nested": (lambda seed: random_puzzle(seed, depths=(2,)), 16),
    "two": (lambda seed: random_puzzle(seed, arities=(4, 4), depths=(1, 2)), 16),
    "flipped": (lambda seed: random_puzzle(seed, flipped=0.05), 16),
    "grid": (grid_puzzle, 16),
}


def learn(kind, first):
    """The parameter error is over all maps of a solved problem, those that the model calls open included."""
    make, needed = KINDS[kind]
    rows, left_open = [], 0
    for puzzle in map(make, range(first, first + PROBLEMS)):
        began = time.process_time()
        model = collage.fit(puzzle.template, puzzle.examples)
        seconds, solved = time.process_time() - began, puzzle.unseen_iou(model.result.algebra) >= SOLVED_IOU
        rows.append((solved, seconds, puzzle.error(model.maps) if solved else None, model.reached == solved))
        left_open += len({(entry["operator"], number) for entry in model.open for number in entry["maps"]})
    solved, seconds, errors, honest = zip(*rows, strict=True)
    errors = [error for error in errors if error is not None] or [np.nan]
    met = sum(solved) >= needed and (kind != "flat" or (max(errors) < MOST_ERROR and np.mean(seconds) <= SECONDS))
    print(
        f"{kind:9} {sum(solved):2} of {PROBLEMS} solved, worst parameter error in those {max(errors):.1e}, "
        f"{left_open} maps open, median "
        f"{statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s, `reached` right {sum(honest)} times: "
        + verdict(met),
        flush=True,
    )
    return met


class PlainDescent(collage.AffineMaps):
    """Adam from one random start, on the same losses from coarse to fine, with no restart and no move."""

    steps = 250  # on each

    def solve(self, problem):
        landscape = self.landscape(problem)
        point = landscape.start(np.random.default_rng(problem.seed))
        for stage in (*landscape.opening, *landscape.stages):
            mean = square = 0
            for step in range(1, self.steps + 1):
                gradient = stage(point).gradient
                mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
                rate = 0.02 * (1 - step / self.steps) / (1 - 0.9**step)
                point = point - rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-12)
        return Solution(landscape.filling(point))


def baseline(first):
    template, solved, seconds = collage.Template(SHAPES, {"F": 4}, family=PlainDescent()), 0, []
    for seed in range(first, first + PROBLEMS):
        puzzle, began = random_puzzle(seed), time.process_time()
        result = template.task.fit([template.example(*pair) for pair in puzzle.examples], seed=seed)
        seconds.append(time.process_time() - began)
        solved += puzzle.unseen_iou(result.algebra) >= SOLVED_IOU
    print(
        f"baseline  {solved:2} of {PROBLEMS} flat problems solved, median {statistics.median(seconds):.2f} s",
        flush=True,
    )
    return True


def paper(first):
    puzzle, began = collage.paper_puzzle(), time.process_time()
    models = [collage.fit(puzzle.template, puzzle.examples, seed=seed) for seed in range(first, first + 10)]
    seconds, errors = (time.process_time() - began) / 10, [puzzle.error(model.maps) for model in models]
    met = max(errors) < MOST_ERROR
    print(
        f"paper     10 seeds, worst parameter error {max(errors):.1e}, {seconds:.2f} s each: {verdict(met)}", flush=True
    )
    return met


def single(first):
    """The learned maps and the true ones are nested over the same shape, which the learner is not told."""
    sets = {
        "Sierpinski, depths 4 to 9": [(SIERPINSKI, tri, depth) for depth in range(4, 10)],
        "four turned maps": [(random_attractor(seed), sq, 5 + seed % 2) for seed in range(first, first + 10)],
    }
    met = True
    for name, cases in sets.items():
        scores, seconds = [], []
        for maps, shape, depth in cases:
            image, began = collage.draw(maps.nested(shape, depth), UNIT_WINDOW, 128), time.process_time()
            model = collage.fit_self_similar(image, len(maps))
            seconds.append(time.process_time() - began)
            scores.append(collage.iou(image, collage.Maps(model.maps["F"]).nested(shape, depth)))
        met &= min(scores) >= 0.9
        print(
            f"single    {name}: IoU {min(scores):.3f} to {max(scores):.3f} over {len(cases)} pictures, median "
            f"{statistics.median(seconds):.2f} s: {verdict(min(scores) >= 0.9)}",
            flush=True,
        )
    return met


def drawing(first):
    level = list(np.random.default_rng(first).choice([tri, sq, ell], 4**10))
    while len(level) > 1:
        groups = list(zip(*[iter(level)] * 4, strict=True))
        made = {parts: PAPER_F(*parts) for parts in set(groups)}
        level = [made[parts] for parts in groups]
    cases = {
        "4**10 leaves, shared": PAPER_F.nested(tri, 10),
        "4**10 random leaves": level[0],
        "4**100 leaves": PAPER_F.nested(tri, 100),
    }
    collage.draw(PAPER_F.nested(tri, 8), UNIT_WINDOW, 16)
    longest = 0
    for name, picture in cases.items():
        began = time.process_time()
        collage.draw(picture, UNIT_WINDOW, 1024)
        longest = max(longest, seconds := time.process_time() - began)
        print(f"drawing   {name} at 1024x1024: {seconds:.2f} s", flush=True)
    return longest < SECONDS


def main():
    parts = {kind: lambda first, kind=kind: learn(kind, first) for kind in KINDS}
    parts |= {part.__name__: part for part in (baseline, paper, single, drawing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--first", type=int, default=7000)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    warnings.simplefilter("ignore", DoubtWarning)
    warm = collage.paper_puzzle(32)
    collage.fit(warm.template, warm.examples, starts=1)  # loads the compiled loops
    missed = [name for name in options.parts if not parts[name](options.first)]
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")
    if missed:
        raise SystemExit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
