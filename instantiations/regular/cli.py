"""`talg regular`."""

import contextlib
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from instantiations.common.console import (
    AsJson,
    Out,
    Ray,
    RayAddress,
    Resume,
    Seed,
    Workers,
    check_outputs,
    long_run,
    note,
    report,
    save,
)
from instantiations.common.text import listing

app = typer.Typer(help="Learn a finite automaton from labelled words.", no_args_is_help=True)

File = Annotated[Path, typer.Argument(metavar="FILE", help="Abbadingo, StaMinA, CSV, TSV or JSON Lines.")]
Drawing = Annotated[Path | None, typer.Option("--draw", metavar="PICTURE", help="Draw it to .svg, .png or .pdf.")]


class Method(StrEnum):
    completion = "completion"
    rpni = "rpni"
    edsm = "edsm"
    search = "search"
    exact = "exact"


@app.command()
def demo(out: Out = None, seed: Seed = 0, as_json: AsJson = False) -> None:
    """Recover (ab)* from three examples, and a random automaton of about 64 states from labelled words."""
    from instantiations.regular import automaton, random_problem, sufficient_examples, task
    from instantiations.regular.model import labelled

    check_outputs(out)
    small = automaton(task().fit(sufficient_examples("(ab)*")))
    problem = random_problem(64, 4456, seed=seed)
    examples, started = labelled(problem.train, problem.target.accepts(problem.train))[0], time.perf_counter()
    result = task("search").fit(examples, seed=seed, seconds=20)
    dfa, seconds = automaton(result), time.perf_counter() - started
    facts = {
        "completion_examples": "accept ''; equiv '', 'ab'; not equiv '', 'a'",
        "completion_language": small.to_regex(),
        "training_words": len(problem.train),
        "target_states": problem.target.states,
        "states": dfa.states,
        "test_accuracy": float((dfa.accepts(problem.test) == problem.target.accepts(problem.test)).mean()),
        "seconds": seconds,
    }
    save(result, out)
    report(facts, as_json, "Regular languages")


@app.command()
def fit(
    file: File,
    method: Annotated[
        Method | None,
        typer.Option(case_sensitive=False, help="By default completion if there is `equiv`, else EDSM and then exact."),
    ] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="The time budget; 60 for search and exact.")] = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="A budget for search that needs no clock.")] = None,
    out: Out = None,
    dot: Annotated[Path | None, typer.Option("--dot", metavar="GRAPH", help="Write the automaton as DOT.")] = None,
    draw: Drawing = None,
    workers: Workers = None,
    ray: Ray = False,
    ray_address: RayAddress = None,
    resume: Resume = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn an automaton that agrees with every example in FILE."""
    from algebra import LimitError, write_atomically
    from instantiations.regular import Contradiction, automaton, task
    from instantiations.regular.formats import read_dataset

    check_outputs(out, dot, plot=draw, inputs=[file])
    if rounds and method != Method.search:
        raise typer.BadParameter("only --method search has rounds", param_hint="--rounds")
    options = {**long_run(out, resume, None), "starts": rounds}
    learner = task(method and method.value, workers=workers, ray=ray_address or ray)
    data, started = read_dataset(file), time.perf_counter()
    if data.unlabelled:
        note(f"note: words without a label are left out: {data.unlabelled:,}")
    if data.one_sided and method != Method.completion:
        note("note: every word has the same label, so the smallest automaton gives that label to all words")
    try:
        with _busy():
            result = learner.fit(data.examples, seed=seed, seconds=seconds, **options)
    except Contradiction as error:
        raise error.placed(lambda number: f"{file}, line {data.lines[number]}") from None
    dfa = automaton(result)
    if result.notes.get("cut_short"):
        note("note: merging was cut short, so the automaton fits the examples but may be far too large")
    if result.notes.get("extended") and not method:
        note("note: the examples are not a sufficient set; `--method edsm` generalises from the labels too")
    facts: dict[str, Any] = {"states": dfa.states, "symbols": len(dfa.alphabet), "examples": len(result.values)}
    facts.update(result.notes, seconds=time.perf_counter() - started)
    save(result, out)
    if out and options["checkpoint"].exists() and method in (Method.search, Method.exact):
        note("note: the search has not ended; repeat the command with --resume to give it more time")
    if dot:
        write_atomically(dot, dfa.to_dot().encode(errors="backslashreplace"))
    report(facts, as_json)
    if draw:
        try:
            dfa.draw(draw)
        except LimitError as error:
            raise LimitError(f"cannot draw {draw}: {error}") from None


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit --out` wrote, or a .dot file.")],
    file: File,
    as_json: AsJson = False,
) -> None:
    """Print 1 or 0 for each word of FILE. With --json, also the accuracy on those that have a label."""
    from instantiations.regular import load, read_dfa, read_words
    from instantiations.regular.automata.words import Words

    dfa = read_dfa(model) if model.suffix.lower() in (".dot", ".gv") else load(model)
    listed, labels = read_words(file)
    words = Words.of(listed)
    if unseen := sorted(set(words.alphabet) - set(dfa.alphabet)):
        note(f"note: words with symbols that the model lacks ({listing(unseen)}) are rejected")
    verdicts = dfa.accepts(words).astype(int).tolist()
    if as_json:
        right = [verdict == label for verdict, label in zip(verdicts, labels, strict=True) if label is not None]
        report({"predictions": verdicts, "accuracy": sum(right) / len(right) if right else None}, as_json)
    else:
        sys.stdout.write("".join(f"{verdict}\n" for verdict in verdicts))


def _busy() -> contextlib.AbstractContextManager[Any]:
    if not sys.stderr.isatty():
        return contextlib.nullcontext()
    from rich.console import Console

    return Console(stderr=True).status("learning")
