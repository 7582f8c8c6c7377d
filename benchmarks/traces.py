"""Automata from wrong labels, from protocols and from positive traces.

The defaults are the full protocols, which take hours. `--count`, `--problems` and `--seconds` make a sample of them.
Times are CPU seconds of this process, except in the part `million`, which times whole commands.
"""

import argparse
import gzip
import random
import statistics
import tempfile
import time
import warnings
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.timing import data_folder, talg, verdict
from instantiations.regular import Mealy, fit, learn, random_problem, read_dot, read_traces, read_words

# The states, the share of wrong labels, the budget, whether the exact target is asked for, and how many of 20.
NOISE_TARGETS = [
    (20, 0.01, None, True, 19),
    (20, 0.05, None, True, 19),
    (10, 0.1, 60, False, 18),
    (20, 0.1, 60, False, 18),
    (30, 0.1, 60, False, 18),
    (50, 0.1, 60, False, 14),
]
PAUTOMAC = (1, 3, 6, 10, 12, 14, 24, 26, 28, 33, 39, 42)


def timed(function, *arguments, **keywords):
    started = time.process_time()
    return function(*arguments, **keywords), time.process_time() - started


def noisy_problem(states, rate, seed):
    """5,000 distinct words of up to 15 symbols, their labels with some flipped, and 2,000 further words."""
    generator, target = np.random.default_rng(seed), random_problem(states, 0, test=0, seed=seed).target
    words = [bin(number + 1)[3:] for number in generator.choice(2**16 - 1, 7000, replace=False).tolist()]
    return target, words[:5000], target.accepts(words[:5000]) ^ (generator.random(5000) < rate), words[5000:]


def noise(options):
    """No learner can be sure of a state in which no training word ends, so `all labels` counts such misses as right."""
    learn(*noisy_problem(10, 0.05, 0)[1:3])
    print("| states | wrong | exact target | all labels | 99% on new words | median s | most s | |")
    print("|---" * 8 + "|")
    for states, rate, seconds, exactly, wanted in NOISE_TARGETS:
        exact, corrected, close, times = 0, 0, 0, []
        for seed in range(options.seed, options.seed + options.count):
            target, words, labels, test = noisy_problem(states, rate, seed)
            model, took = timed(learn, words, labels, seconds=seconds)
            exact += model == target
            corrected += (model.accepts(words) == target.accepts(words)).all()
            close += (model.accepts(test) == target.accepts(test)).mean() >= 0.99
            times.append(took)
        met = verdict((exact if exactly else close) >= wanted) if options.count == 20 else ""
        counts = " | ".join(f"{count} of {options.count}" for count in (exact, corrected, close))
        print(
            f"| {states} | {rate:.0%} | {counts} | {statistics.median(times):.1f} | {max(times):.1f} | {met} |",
            flush=True,
        )


def clean(options):
    """What the default costs on true labels, beside `noise=0`."""
    learn(*noisy_problem(10, 0.05, 0)[1:3])
    print("| states, strings | the same automaton | strict s | median ratio | greatest |\n|---|---|---|---|---|")
    for states, strings in ((16, 1000), (64, 4456), (64, 1521), (128, 13894), (256, 36992)):
        same, times = 0, []
        for seed in range(options.seed, options.seed + options.count):
            target, words, _ = random_problem(states, strings, test=0, seed=seed)
            (strict, base), (model, took) = (timed(learn, words, target.accepts(words), noise=n) for n in (0, "auto"))
            same += model.transitions == strict.transitions and model == strict
            times.append((base, took / base))
        (base, ratio), greatest = np.median(times, axis=0), np.max(times, axis=0)[1]
        print(
            f"| {states}, {strings:,} | {same} of {options.count} | {base:.3f} | {ratio:.2f} | {greatest:.2f} |",
            flush=True,
        )


def aalpy(learner, inputs, outputs):
    """AALpy's machine as one of ours, and the seconds of the learner alone."""
    from aalpy.learning_algs import run_EDSM, run_GSM, run_RPNI

    if learner == "gsm":
        traces = [list(zip(*trace, strict=True)) for trace in zip(inputs, outputs, strict=True)]
        model, seconds = timed(run_GSM, traces, output_behavior="mealy", data_format="io_traces")
    else:
        pairs = [(word[: n + 1], out) for word, row in zip(inputs, outputs, strict=True) for n, out in enumerate(row)]
        model, seconds = timed({"edsm": run_EDSM, "rpni": run_RPNI}[learner], pairs, "mealy", print_info=False)
    steps = {state: {a: (state.output_fun[a], to) for a, to in state.transitions.items()} for state in model.states}
    return Mealy(steps, model.initial_state), seconds


def protocols(options):
    """2,000 random walks of 10 to 30 steps; a new walk is wrong if any of its outputs is wrong or unknown."""
    fit(["abab"], ["0101"], kind="mealy")
    names, totals = ["ours", *options.aalpy], []
    print(f"| model | states | {' | '.join(f'{name}: states, wrong of 1,000, s' for name in names)} |")
    print("|---" * (2 + len(names)) + "|")
    for path in sorted((data_folder() / "traces/protocols").glob("*.dot"))[: options.count]:
        target, generator = read_dot(path), random.Random(options.seed)
        walks = [tuple(generator.choices(target.alphabet, k=generator.randint(10, 30))) for _ in range(3000)]
        train, test = walks[:2000], walks[2000:]
        outputs = target.run(train)
        runs = [timed(fit, train, outputs, kind="mealy"), *(aalpy(name, train, outputs) for name in options.aalpy)]
        totals.append([(sum(map(tuple.__ne__, model.run(test), target.run(test))), took) for model, took in runs])
        cells = [f"{run[0].states}, {wrong}, {took:.3f}" for run, (wrong, took) in zip(runs, totals[-1], strict=True)]
        print(f"| {path.stem} | {target.states} | {' | '.join(cells)} |", flush=True)
    wrong, seconds = np.sum(totals, axis=0).T
    print(
        "in all:",
        "; ".join(f"{name} {n:.0f} wrong in {s:.2f} s" for name, n, s in zip(names, wrong, seconds, strict=True)),
    )
    if options.aalpy:
        best = 1 + wrong[1:].argmin()
        share, ratio = wrong[0] / wrong[best], seconds[best] / seconds[0]
        print(f"beside {names[best]}: {share:.2f} of its wrong walks, {verdict(share <= 0.5)}; ", end="")
        print(f"{ratio:.0f} times as fast, {verdict(ratio >= 20)}")


def unpacked(path, folder):
    (plain := Path(folder, path.stem)).write_bytes(gzip.decompress(path.read_bytes()))
    return plain


def pautomac(options):
    """The gap is the competition's perplexity less that of the truth."""
    fit(["ab", "a"] * 20, kind="probabilistic")
    print("| problem | gap | states | components | CPU s |\n|---|---|---|---|---|")
    gaps = []
    for number in options.problems:
        with tempfile.TemporaryDirectory() as folder:
            parts = ("train", "test", "solution")
            train, test, solution = (
                unpacked(data_folder() / f"traces/pautomac/{number}.{p}.gz", folder) for p in parts
            )
            model, took = timed(fit, train, seconds=options.seconds or None, seed=options.seed, starts=options.chains)
            scores, truth = model.predict(test), np.array(solution.read_text().split()[1:], float)
        truth /= truth.sum()
        gaps.append(np.exp(-truth @ (scores - np.logaddexp.reduce(scores))) - np.exp(-truth @ np.log(truth)))
        print(f"| {number} | {gaps[-1]:.4f} | {model.states} | {model.notes['components']} | {took:.1f} |", flush=True)
    print(f"geometric mean {statistics.geometric_mean(gaps):.4f}: {verdict(statistics.geometric_mean(gaps) <= 0.05)}")


def hdfs(options):
    """The published normal test set is not among the data, so a random fifth of the normal traces stands in for it."""
    with tempfile.TemporaryDirectory() as folder:
        names = ("hdfs_train", "hdfs_test_abnormal", "robust_log_valid.csv")
        normal, abnormal, labelled = (unpacked(data_folder() / f"traces/hdfs/{name}.gz", folder) for name in names)
        traces, anomalies, (mixed, labels) = read_traces(normal), read_traces(abnormal), read_words(labelled, split=" ")
    random.Random(options.seed).shuffle(traces)
    held_out, train = traces[: len(traces) // 5], traces[len(traces) // 5 :]
    model, took = timed(fit, train, kind="probabilistic", seed=options.seed)
    others = [trace for trace, anomalous in zip(mixed, labels, strict=True) if not anomalous]
    print(f"{model.states} states from {len(train):,} traces in {took:.1f} s")
    print("| score | false alarms, held out | on the labelled normal traces | recall |\n|---|---|---|---|")
    for name, reduce in (("trace", np.sum), ("least probable step", np.min)):
        usual, further, odd = (
            np.array([reduce(steps) for steps in model.step_log_probabilities(part)])
            for part in (held_out, others, anomalies)
        )
        for share in (0.001, 0.005, 0.01, 0.05):
            limit = np.quantile(usual, share, method="higher")
            cells = [f"{(scores < limit).mean():.2%}" for scores in (usual, further, odd)]
            print(f"| {name} | {' | '.join(cells)} |")


def million(options):
    """A million steps of a random Mealy machine: as steps, and its outputs as an event log in random order."""
    generator, start = random.Random(options.seed), datetime(2024, 1, 1)
    table = {
        s: {f"in{a}": (f"out{generator.randrange(5)}", generator.randrange(20)) for a in range(8)} for s in range(20)
    }
    target = Mealy(table, 0)
    inputs = [generator.choices(target.alphabet, k=20) for _ in range(50_000)]
    rows = [
        (number, step, *pair)
        for number, trace in enumerate(zip(inputs, target.run(inputs), strict=True))
        for step, pair in enumerate(zip(*trace, strict=True))
    ]
    steps = "trace,input,output\n" + "".join(f"{number},{given},{answer}\n" for number, _, given, answer in rows)
    generator.shuffle(rows)
    events = (
        f"{number},{answer},{start + timedelta(seconds=20 * number + step)}\n" for number, step, _, answer in rows
    )
    with tempfile.TemporaryDirectory() as folder:
        for kind, text in (("mealy", steps), ("probabilistic", "case,activity,time\n" + "".join(events))):
            (path := Path(folder, "events.csv")).write_text(text)
            _, seconds, megabytes = talg("regular", "fit", path, "--kind", kind)
            print(f"--kind {kind}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (noise, clean, protocols, pautomac, hdfs, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=1000, help="of the first problem")
    parser.add_argument("--count", type=int, default=20, help="problems of each size (noise, clean), or models")
    parser.add_argument("--aalpy", nargs="*", choices=("gsm", "rpni", "edsm"), default=["gsm"], help="its learners")
    parser.add_argument("--problems", type=int, nargs="+", default=PAUTOMAC, help="of PAutomaC")
    parser.add_argument("--seconds", type=float, default=120, help="for each PAutomaC problem; 0 gives no budget")
    parser.add_argument("--chains", type=int, help="of sampling, for each PAutomaC problem")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[given.part](given)
