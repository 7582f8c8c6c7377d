"""Automata learning beside AALpy and the published figures. Without a part, all but `search` run."""

import argparse
import csv
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import data_folder, milliseconds, program, talg, verdict
from instantiations.regular import (
    DFA,
    automaton,
    learn,
    random_problem,
    read_examples,
    read_words,
    sufficient_examples,
    task,
    write_examples,
)
from instantiations.regular.readers.sources import labelled

SOLVED_OF_20 = {(64, 2499): 19, (64, 1521): 8}
SAT_TOOLS = ("inductor", "inductor2", "dfa_identify", "miner_ddfa", "miner_3dfa")
AALPY_PROGRAM = """
import sys
from aalpy.learning_algs import run_EDSM
rows = [line.split() for line in open(sys.argv[1])][1:]
run_EDSM([(tuple(row[2:]), row[0] == "1") for row in rows], "dfa", print_info=False).save(sys.argv[2])
"""


def timed(function, *arguments, **keywords):
    started = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - started


def accuracy(dfa, problem):
    return (dfa.accepts(problem.test) == problem.target.accepts(problem.test)).mean()


def aalpy(method, words, labels):
    """Its automaton as one of ours, so that a missing transition rejects in both; and its seconds."""
    from aalpy.learning_algs import run_EDSM, run_RPNI

    pairs = [(tuple(word), bool(label)) for word, label in zip(words, labels, strict=True)]
    model, seconds = timed({"edsm": run_EDSM, "rpni": run_RPNI}[method], pairs, "dfa", print_info=False)
    transitions = {state: dict(state.transitions) for state in model.states}
    return DFA(transitions, model.initial_state, [state for state in model.states if state.is_accepting]), seconds


def reported(*arguments):
    output, seconds, megabytes = talg("regular", *arguments, "--json")
    return json.loads(output), seconds, megabytes


def edsm(options):
    """Both learners are called in this process, with their imports and compilation behind them."""
    print("| states, strings | ours s | AALpy s | ratio | states: ours, AALpy | 300x |\n|---|---|---|---|---|---|")
    for states, strings in ((64, 4456), (128, 7553), (256, 28413), (512, 115000)):
        problem = random_problem(states, strings, seed=options.seed)
        labels = problem.target.accepts(problem.train)
        (ours,) = milliseconds([lambda: learn(problem.train, labels, "edsm")], seconds=0.3)  # noqa: B023
        row, found = f"| {states}, {strings:,} | {ours / 1000:.3f} |", learn(problem.train, labels, "edsm").states
        if states > 128:
            print(f"{row} | | {found} | |", flush=True)
        else:
            theirs, seconds = aalpy("edsm", problem.train, labels)
            ratio = 1000 * seconds / ours
            print(
                f"{row} {seconds:.1f} | {ratio:.0f} | {found}, {theirs.states} | {verdict(ratio >= 300)} |", flush=True
            )


def processes(options):
    """Whole processes on the same file, from starting Python to writing DOT."""
    print("| states, strings | `talg regular fit` s | AALpy's EDSM s | ratio |\n|---|---|---|---|")
    for states, strings in ((64, 4456), (128, 7553))[: options.count]:
        with tempfile.TemporaryDirectory() as folder:
            path, graph = Path(folder, "train"), Path(folder, "graph.dot")
            write_abbadingo(random_problem(states, strings, seed=options.seed), path)
            ours = min(talg("regular", "fit", path, "--method", "edsm", "--dot", graph)[1] for _ in range(2))
            theirs = program(AALPY_PROGRAM, path, graph)[1]
        print(f"| {states}, {strings:,} | {ours:.2f} | {theirs:.1f} | {theirs / ours:.0f} |", flush=True)


def write_abbadingo(problem, path):
    pairs = zip(problem.train, problem.target.accepts(problem.train), strict=True)
    path.write_text(f"{len(problem.train)} 2\n" + "".join(f"{label:d} {len(w)} {' '.join(w)}\n" for w, label in pairs))


def command(options):
    for name, published in (("train.a", 61), ("train.2", 138)):
        facts, seconds, _ = reported("fit", data_folder() / "automata/abbadingo" / name)
        print(f"Abbadingo {name}: {facts['states']} states in {seconds:.2f} s: {verdict(facts['states'] == published)}")
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.seed, options.seed + 3):
            problem, path, model = random_problem(512, 115000, seed=seed), Path(folder, "train"), Path(folder, "model")
            write_abbadingo(problem, path)
            for method in (["--method", "edsm"], []):
                facts, seconds, megabytes = reported("fit", path, "--out", model, *method)
                print(
                    f"512 states, seed {seed}, {facts['method']}: {facts['states']} states of {problem.target.states}, "
                    f"accuracy {accuracy(automaton(task().load(model)), problem):.4f}, {seconds:.2f} s, "
                    f"{megabytes:.0f} MB: {verdict(seconds < 4.4 and megabytes < 400)}"
                )


def search(options):
    solved, times = 0, []
    warm_up = random_problem(64, 4456)
    learn(warm_up.train, warm_up.target.accepts(warm_up.train), "search")
    for seed in range(options.seed, options.seed + options.count):
        problem = random_problem(options.states, options.strings, seed=seed)
        labels = problem.target.accepts(problem.train)
        result, seconds = timed(task("search").fit, labelled(problem.train, labels)[0], seconds=options.seconds)
        score, plain = accuracy(automaton(result), problem), accuracy(learn(problem.train, labels, "edsm"), problem)
        solved, times = solved + (score >= 0.99), [*times, seconds]
        sizes = f"{result.notes['states']} states of {problem.target.states}"
        print(f"seed {seed}: {sizes}, accuracy {score:.4f} (EDSM {plain:.4f}), {seconds:.1f} s", flush=True)
    target = SOLVED_OF_20.get((options.states, options.strings)) if options.count == 20 else None
    print(
        f"solved {solved} of {options.count}, median {statistics.median(times):.1f} s",
        verdict(solved >= target) if target else "",
    )


def exact(options):
    folder, ratios, right = data_folder() / "automata/exact", [], True
    task("exact").fit(read_examples(folder / "res16-1.txt"))
    print("| file | states | published | proved | ours s | best SAT tool s |\n|---|---|---|---|---|---|")
    for row in csv.DictReader((folder / "published.csv").read_text().splitlines()):
        result, seconds = timed(lambda: task("exact").fit(read_examples(folder / row["file"])))  # noqa: B023
        states, logged = result.notes["states"], [float(row[tool]) for tool in SAT_TOOLS if row[tool]]
        right &= result.notes["minimal"] and row["min_states"] in ("", str(states))
        if logged and int(row["n"]) >= 10:
            ratios.append(min(logged) / seconds)
        cells = (
            row["file"],
            states,
            row["min_states"],
            result.notes["minimal"],
            f"{seconds:.3f}",
            min(logged, default=""),
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print(f"all proved, with the published sizes: {verdict(right)}")
    print(f"median ratio from 10 states: {statistics.median(ratios):.0f}: {verdict(statistics.median(ratios) >= 100)}")


def completion(options):
    print("| alphabet | example symbols | states | Task.fit s | command s | command MB |\n|---|---|---|---|---|---|")
    random = np.random.default_rng(options.seed)
    task().fit(sufficient_examples("(ab)*"))
    for symbols, states in ((2, 21_000), (2, 175_000), (1000, 400), (1000, 2_900)):
        table = random.integers(states, size=(states, symbols))
        alphabet = [chr(0x100 + n) for n in range(symbols)]
        target = DFA.from_table(alphabet, random.random(states) < 0.5, table)
        examples = sufficient_examples(target)
        result, seconds = timed(task().fit, examples)
        if automaton(result) != target:
            sys.exit("the learned language is wrong")
        with tempfile.TemporaryDirectory() as folder:
            write_examples(examples, path := Path(folder, "examples.jsonl"))
            size = sum(len(word) for word in read_words(path)[0])
            facts, whole, megabytes = reported("fit", path)
        print(
            f"| {symbols} | {size:,} | {facts['states']:,} | {seconds:.2f} | {whole:.2f} | {megabytes:.0f} |",
            flush=True,
        )


def _splits(seed):
    """Four fifths of each StaMinA file's distinct words for training; MLRegTest has its own test words."""
    folder = data_folder() / "automata"
    for number in (1, 21, 41, 61, 81):
        pairs = list(dict(zip(*read_words(folder / f"stamina/{number}_training.txt"), strict=True)).items())
        pairs, cut = [pairs[n] for n in np.random.default_rng(seed).permutation(len(pairs))], len(pairs) * 4 // 5
        yield f"StaMinA {number}", list(zip(*pairs[:cut], strict=True)), list(zip(*pairs[cut:], strict=True))
    yield "MLRegTest", *(read_words(folder / f"mlregtest/SP.64.4.1_{part}.txt") for part in ("Training", "Test1"))


def held_out(options):
    for method in ("rpni", "search"):
        learn(["a", "b"], [1, 0], method)
    print("| data | majority | rpni | edsm | search | AALpy RPNI | AALpy EDSM |\n|---|---|---|---|---|---|---|")
    for name, train, (words, labels) in list(_splits(options.seed))[options.skip :][: options.count]:
        runs = [
            timed(learn, *train, m, seconds=options.seconds / 6 if m == "search" else None)
            for m in ("rpni", "edsm", "search")
        ]
        with multiprocessing.Pool(min(os.cpu_count(), 2)) as pool:
            jobs = [pool.apply_async(aalpy, (method, *train)) for method in ("rpni", "edsm")]
            deadline = time.monotonic() + options.seconds
            for job in jobs:
                job.wait(max(deadline - time.monotonic(), 0))
            runs += [job.get() if job.ready() else None for job in jobs]
        cells = [f"{(run[0].accepts(words) == labels).mean():.3f} ({run[1]:.2g} s)" if run else "T/O" for run in runs]
        print(f"| {name} | {max(np.mean(labels), 1 - np.mean(labels)):.3f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (edsm, processes, command, exact, completion, held_out, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--seed", type=int, default=1000, help="of the first problem")
    parser.add_argument("--count", type=int, default=20, help="how many problems (search, held_out, processes)")
    parser.add_argument("--skip", type=int, default=0, help="data sets to pass over (held_out)")
    parser.add_argument("--states", type=int, default=64)
    parser.add_argument("--strings", type=int, default=1521)
    parser.add_argument("--seconds", type=float, default=60, help="for each problem (search), or for AALpy (held_out)")
    given = parser.parse_args()
    for chosen in [given.part] if given.part else list(parts)[:-1]:
        parts[chosen](given)
