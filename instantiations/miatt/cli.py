"""`talg miatt`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from instantiations.common.console import (
    AsJson,
    Device,
    Epochs,
    Model,
    Out,
    Resume,
    Seconds,
    Seed,
    check_outputs,
    column_list,
    fitting,
    long_run,
    note,
    print_csv,
    report,
    save,
    show_doubts,
    write_plot,
)
from instantiations.miatt.evaluation.cli import evaluate
from instantiations.miatt.options import (
    Header,
    Item,
    Label,
    Missing,
    Plot,
    Raters,
    Targets,
    Weights,
    Worker,
    read_targets,
    target_files,
    weights_of,
)

if TYPE_CHECKING:
    from instantiations.miatt import MaskModel
    from instantiations.miatt import Model as Fitted

app = typer.Typer(help="Evaluate and learn with several inaccurate targets.", no_args_is_help=True)

Features = Annotated[
    Path | None,
    typer.Option(metavar="X.npy", help="An item is then a row number of this array. For masks: a folder of images."),
]


@app.command()
def demo(epochs: Epochs = None, plot: Plot = None, out: Out = None, seed: Seed = 0, as_json: AsJson = False) -> None:
    """Learn to read digits from a simulated crowd in which many always give the same answer."""
    check_outputs(out, plot=plot)
    from instantiations.miatt.demo import run

    with fitting():
        metrics, model, found = run(seed, epochs)
        save(model, out)
    if plot:
        write_plot(found.plot(), plot)
    report(metrics, as_json, "scikit-learn's digits", doubts=model.doubts)


@app.command()
def fit(
    file: Targets,
    features: Features = None,
    gold: Annotated[
        str | None,
        typer.Option(metavar="FILE|COLUMN", help="The true class of some items: a table item,label, or a column."),
    ] = None,
    item: Item = None,
    worker: Worker = None,
    label: Label = None,
    raters: Raters = None,
    header: Header = None,
    missing: Missing = None,
    method: Annotated[str | None, typer.Option(help="A, B or hybrid: train under a loss, not by reliability.")] = None,
    loss: Annotated[str | None, typer.Option(help="cross_entropy (for labels), dice (for masks), pixel_dice.")] = None,
    aggregate: Annotated[str | None, typer.Option(help="For Method A: mean, trimmed or median_of_means.")] = None,
    weight: Weights = None,
    epochs: Epochs = None,
    seconds: Seconds = None,
    out: Out = None,
    seed: Seed = 0,
    device: Device = None,
    resume: Resume = False,
    as_json: AsJson = False,
) -> None:
    """Find each item's class and each source's reliability. With features, learn a predictor too."""
    from algebra import InputError
    from instantiations import miatt

    gold_file = Path(gold) if gold and (Path(gold).is_file() or Path(gold).suffix in (".csv", ".tsv")) else None
    check_outputs(out, inputs=[*target_files(file), features, gold_file])
    masks, options = file.is_dir(), dict[str, Any](seed=seed, seconds=seconds)
    if features is None and (masks or method or loss or aggregate or weight or epochs):
        what = "masks" if masks else "--method, --loss, --aggregate, --weight and --epochs"
        raise InputError(f"{what} need --features")
    if masks or method or loss or aggregate or weight:
        kind = loss or ("dice" if masks else "cross_entropy")
        options.update(loss=miatt.Loss(kind, method or "A", aggregate=aggregate or "mean"), weights=weights_of(weight))
    if masks and gold:
        raise InputError("--gold is for class labels")
    targets = read_targets(file, missing, item, worker, label, raters, header, None if gold_file else gold)
    if features:
        options.update(long_run(out, resume, device), epochs=epochs)
    elif device:
        note("note: without --features there is no network, so --device is not used")
    model: miatt.Model | miatt.MaskModel
    with fitting():
        if isinstance(targets, miatt.Masks):
            assert features
            model = miatt.fit_masks(targets, miatt.read_images(features), **options)
            facts: dict[str, object] = {
                "items": len(targets.items),
                "sources": len(targets.sources),
                "masks": len(targets.masks),
            }
        else:
            model = miatt.fit(targets, features, gold=gold_file, **options)
            facts = _crowd_facts(model, len(targets), as_json)
        save(model, out)
    if history := model.result.history:
        facts.update(epochs=len(history), loss=history[-1]["loss"])
    report(facts, as_json, doubts=model.doubts)


@app.command()
def predict(
    model: Model,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Features as .npy, a table of labels, or for masks a folder of images."),
    ] = None,
    features: Features = None,
    item: Item = None,
    worker: Worker = None,
    label: Label = None,
    raters: Raters = None,
    header: Header = None,
    missing: Missing = None,
    confidence: Annotated[bool, typer.Option("--confidence", help="Add the probability of each label.")] = False,
    spreadsheet: Annotated[bool, typer.Option("--spreadsheet", hidden=True)] = False,  # Formulas are always escaped.
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For masks: the folder to write them to.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print item,label as CSV: for the rows of features, for newly labelled items, or for the items of the fit."""
    from algebra import InputError
    from instantiations import miatt

    loaded = miatt.load(model)
    if not isinstance(loaded, miatt.Model):
        written = _write_masks(loaded, features or file, out, [model, *(target_files(file) if file else ())])
        report({"masks": written}, as_json, doubts=loaded.doubts)
        return
    if out:
        raise InputError("--out is for masks; labels go to standard output")
    inputs: Path | miatt.Labels | None = file
    if file and file.suffix.lower() not in (".npy", ".npz"):
        inputs = miatt.read_labels(
            file, missing, item=item, worker=worker, label=label, raters=column_list(raters), header=header
        )
    elif file and features:
        raise InputError("--features goes with a table of labels")
    found = loaded.predict(inputs, features)
    labels = found if isinstance(found, dict) else dict(enumerate(found))
    table = {"item": list(labels), "label": list(labels.values())}
    if confidence:
        table["confidence"] = loaded.confidences(inputs, features).astype(float).round(4).tolist()
    if as_json:
        report({f"{name}s": column for name, column in table.items()}, as_json, doubts=loaded.doubts)
    else:
        show_doubts(loaded.doubts)
        print_csv([table, *zip(*table.values(), strict=True)])


app.command()(evaluate)


def _crowd_facts(model: "Fitted", labels: int, as_json: bool) -> dict[str, object]:
    facts: dict[str, object] = {**{kind: len(names) for kind, names in model.names._asdict().items()}, "labels": labels}
    ranked = sorted(model.accuracies.items(), key=lambda entry: -entry[1])
    if as_json:
        return {**facts, "accuracies": dict(ranked)}
    for key, ends in (("most_accurate", ranked[:3]), ("least_accurate", ranked[::-1][:3])):
        facts[key] = ", ".join(f"{name} {accuracy:.2f}" for name, accuracy in ends)
    return facts


def _write_masks(model: "MaskModel", images: Path | None, out: Path | None, inputs: list[Path]) -> int:
    from algebra import InputError, write_atomically
    from instantiations.common.images import png_of, read_rgb
    from instantiations.miatt.masks import image_files

    if images is None or out is None or out.resolve() == images.resolve():
        raise InputError("a model of masks needs a folder of images, and another as --out")
    files = image_files(images)
    if out.exists() and not out.is_dir():
        raise InputError(f"cannot write masks to {out}: it is not a folder")
    out.mkdir(parents=True, exist_ok=True)
    check_outputs(*(out / f"{item}.png" for item in files), inputs=[*inputs, *files.values()])
    for item, path in files.items():
        write_atomically(out / f"{item}.png", png_of(model.predict(read_rgb(path))))
    return len(files)
