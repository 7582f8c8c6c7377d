"""`talg regular`."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from instantiations.common.console import (
    AsJson,
    Out,
    Ray,
    RayAddress,
    Resume,
    Seconds,
    Seed,
    Workers,
    check_outputs,
    column_option,
    fitting,
    long_run,
    note,
    print_csv,
    report,
    save,
    show_doubts,
)
from instantiations.common.text import listing

if TYPE_CHECKING:
    from instantiations.regular.model import DFAModel, MachineModel, ProbabilisticModel
    from instantiations.regular.readers.layout import Layout

Facts = dict[str, Any]  # what a command reports

app = typer.Typer(help="Learn an automaton from labelled words, from steps or from logs.", no_args_is_help=True)


class Kind(StrEnum):
    dfa = "dfa"
    mealy = "mealy"
    moore = "moore"
    probabilistic = "probabilistic"


class Method(StrEnum):
    completion = "completion"
    rpni = "rpni"
    edsm = "edsm"
    search = "search"
    exact = "exact"
    merging = "merging"
    gibbs = "gibbs"


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A table, a log, Abbadingo, StaMinA, PAutomaC or JSON Lines.")
]
Drawing = Annotated[
    Path | None, typer.Option("--draw", "--plot", metavar="PICTURE", help="Draw it to .svg, .png or .pdf.")
]
WordColumn = Annotated[str | None, column_option("The column of the words.")]
LabelColumn = Annotated[str | None, column_option("The column of the labels.")]
CaseColumn = Annotated[str | None, column_option("The column of an event log's cases.")]
ActivityColumn = Annotated[str | None, column_option("The column of an event log's activities.")]
TimeColumn = Annotated[str | None, column_option("The column that puts events in order.")]
TraceColumn = Annotated[str | None, column_option("The column that names each step's trace.")]
InputColumn = Annotated[str | None, column_option("The column of the steps' inputs.")]
OutputColumn = Annotated[str | None, column_option("The column of the steps' outputs.")]
Split = Annotated[str | None, typer.Option(metavar="TEXT", help="What separates the event names within a cell.")]
Dates = Annotated[str | None, typer.Option(metavar="ORDER", help="dmy, mdy or ymd, for dates such as 01/02/03.")]


@app.command()
def demo(out: Out = None, seed: Seed = 0, as_json: AsJson = False) -> None:
    """Recover (ab)* from three examples, and a random automaton of about 64 states from labelled words."""
    from algebra import Stopwatch
    from instantiations.regular import automaton, learn, random_problem, sufficient_examples, task

    check_outputs(out)
    small = automaton(task().fit(sufficient_examples("(ab)*")))
    problem, stopwatch = random_problem(64, 4456, seed=seed), Stopwatch()
    with fitting():
        model = learn(problem.train, problem.target.accepts(problem.train), "search", seed=seed, seconds=20)
        seconds = stopwatch.seconds
        save(model, out)
    facts = {
        "completion_examples": "accept ''; equiv '', 'ab'; not equiv '', 'a'",
        "completion_language": small.to_regex(),
        "training_words": len(problem.train),
        "target_states": problem.target.states,
        "states": model.states,
        "test_accuracy": float((model.accepts(problem.test) == problem.target.accepts(problem.test)).mean()),
        "seconds": seconds,
    }
    report(facts, as_json, "Regular languages", doubts=model.doubts)


@app.command()
def fit(
    context: typer.Context,
    file: File,
    kind: Annotated[
        Kind | None,
        typer.Option(case_sensitive=False, help="By default dfa, or probabilistic for a log without labels."),
    ] = None,
    method: Annotated[
        Method | None,
        typer.Option(case_sensitive=False, help="merging and gibbs are for probabilistic automata."),
    ] = None,
    noise: Annotated[str, typer.Option(metavar="auto|RATE", help="The share of wrong labels; 0 keeps all.")] = "auto",
    seconds: Seconds = None,
    rounds: Annotated[
        int | None, typer.Option(min=1, help="Rounds of search or chains of gibbs, with no clock.")
    ] = None,
    out: Out = None,
    dot: Annotated[Path | None, typer.Option("--dot", metavar="GRAPH", help="Write the automaton as DOT.")] = None,
    python: Annotated[Path | None, typer.Option(metavar="SOURCE", help="Write it as a Python function.")] = None,
    draw: Drawing = None,
    word: WordColumn = None,
    label: LabelColumn = None,
    split: Split = None,
    case: CaseColumn = None,
    activity: ActivityColumn = None,
    time: TimeColumn = None,
    dates: Dates = None,
    trace: TraceColumn = None,
    input: InputColumn = None,
    output: OutputColumn = None,
    workers: Workers = None,
    ray: Ray = False,
    ray_address: RayAddress = None,
    resume: Resume = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn an automaton from the examples in FILE. Labels that the others outvote are listed as suspects."""
    from algebra import LimitError, Stopwatch, write_atomically
    from instantiations import regular

    check_outputs(out, dot, python, plot=draw, inputs=[file])
    if rounds and method not in (Method.search, Method.gibbs) and kind != Kind.probabilistic:
        raise typer.BadParameter("only --method search and --kind probabilistic have rounds", param_hint="--rounds")
    options = {**long_run(out, resume, None), **_layout(context), "starts": rounds, "seed": seed, "seconds": seconds}
    options.update(kind=kind and kind.value, method=method and method.value, noise=_rate(noise))
    learn, stopwatch = regular.fit, Stopwatch()
    with fitting():
        with _notes(), _busy():
            model = learn(file, workers=workers, ray=ray_address or ray, **options)
        took = stopwatch.seconds
        save(model, out)
    if dot:
        write_atomically(dot, model.to_dot().encode(errors="backslashreplace"))
    if python:
        write_atomically(python, model.to_python().encode())
    facts = {"kind": model.kind, "states": model.states, "symbols": len(model.alphabet)}
    facts.update(examples=len(model.result.values), **model.notes, seconds=took)
    facts.pop("columns", None)  # They only repeat the options.
    if model.kind == "probabilistic":
        facts["mean_log_probability"] = float(model.result.value)
    if not as_json and facts.pop("suspects", None):
        facts["suspects"] = f"lines {listing(model.suspects, 30)}"
    report(facts, as_json, doubts=model.doubts)
    if draw:
        try:
            model.draw(draw)
        except LimitError as error:
            raise LimitError(f"cannot draw {draw}: {error}") from None


@app.command()
def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit --out` wrote, or a .dot file.")],
    file: File,
    word: WordColumn = None,
    label: LabelColumn = None,
    split: Split = None,
    case: CaseColumn = None,
    activity: ActivityColumn = None,
    time: TimeColumn = None,
    dates: Dates = None,
    trace: TraceColumn = None,
    input: InputColumn = None,
    output: OutputColumn = None,
    as_json: AsJson = False,
) -> None:
    """Print 1 or 0 for each word, a machine's output for each step, or the log probability of each trace."""
    from instantiations.regular import load, read_dot
    from instantiations.regular.model import Model
    from instantiations.regular.readers.layout import Layout

    loaded = Model.of(read_dot(model)) if model.suffix.lower() in (".dot", ".gv") else load(model)
    printers: dict[str, Callable[..., Facts]] = {"dfa": _verdicts, "probabilistic": _scores}
    with _notes():
        facts = printers.get(loaded.kind, _outputs)(loaded, file, Layout.of(_layout(context)), as_json)
    if as_json:
        report(facts, as_json, doubts=loaded.doubts)
    else:
        show_doubts(loaded.doubts)


def _verdicts(model: "DFAModel", file: Path, layout: "Layout", as_json: bool) -> Facts:
    """Print the plain answer unless JSON is wanted, and give the facts for JSON. So do the next two."""
    found = model.read(file, layout)
    verdicts = model.accepts(model.coded(found.words)).astype(int).tolist()
    if not as_json:
        _print_answers(verdicts, "label", found.cases)
    facts = {"predictions": verdicts, "accuracy": _accuracy(verdicts, found.labels)}
    return {**facts, "cases": found.cases} if found.cases else facts


def _scores(model: "ProbabilisticModel", file: Path, layout: "Layout", as_json: bool) -> Facts:
    found = model.read(file, layout)
    words = model.coded(found.words)
    scores = model.log_probabilities(words).tolist()
    if not as_json:
        _print_answers(scores, "log_probability", found.cases)
        return {}
    possible = [score if score > float("-inf") else None for score in scores]
    facts = {"predictions": possible, "unlikely_steps": model.unlikely_steps(words).tolist()}
    return {**facts, "cases": found.cases} if found.cases else facts


def _outputs(model: "MachineModel", file: Path, layout: "Layout", as_json: bool) -> Facts:
    from instantiations.regular.readers import sources

    steps = model.read_steps(file, layout)
    names: list[str] = []
    outputs: list[str | None] = []
    answers = model.run(model.coded(sources.inputs_of(steps)))
    for name, first, past, answer in zip(steps.names, steps.offsets, steps.offsets[1:], answers, strict=False):
        names += [name] * (past - first)
        outputs += answer if steps.inputs[first] else (model.initial_output, *answer)
    order = steps.rows.argsort().tolist()  # The rows keep the order of the file.
    if not as_json:
        print_csv([("trace", "input", "output"), *((names[n], steps.inputs[n], outputs[n] or "") for n in order)])
    accuracy = _accuracy(outputs, [output or None for output in steps.outputs or ()])
    return {"predictions": [outputs[step] for step in order], "accuracy": accuracy}


def _print_answers(answers: Sequence[float], title: str, cases: Sequence[str] | None) -> None:
    """One answer a line. The rows of a log's cases may be interleaved, so there each answer has its case beside it."""
    if cases:
        print_csv([("case", title), *zip(cases, answers, strict=True)])
    else:
        sys.stdout.write("".join(f"{answer!r}\n" for answer in answers))


def _accuracy(predictions: Sequence[object], labels: Sequence[object]) -> float | None:
    right = [found == label for found, label in zip(predictions, labels, strict=False) if label is not None]
    return sum(right) / len(right) if right else None


def _layout(context: typer.Context) -> dict[str, Any]:
    """The options that describe the file."""
    from instantiations.regular.readers.layout import FIELDS

    return {name: context.params[name] for name in FIELDS}


def _rate(noise: str) -> float | str:
    try:
        return "auto" if noise.lower() == "auto" else float(noise)
    except ValueError:
        raise typer.BadParameter("it is auto, or a rate such as 0.05", param_hint="--noise") from None


@contextlib.contextmanager
def _notes() -> Iterator[None]:
    """What the readers warn of goes to standard error at once, however warnings are shown elsewhere."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"note: {message}")
        yield


def _busy() -> contextlib.AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return contextlib.nullcontext()
    from rich.console import Console

    return Console(stderr=True).status("learning")
