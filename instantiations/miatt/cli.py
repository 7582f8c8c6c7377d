"""`talg miatt`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from instantiations.common.console import (
    AsJson,
    Device,
    Epochs,
    Model,
    Out,
    Resume,
    Seed,
    check_outputs,
    long_run,
    note,
    print_csv,
    report,
    save,
    write_plot,
)
from instantiations.miatt.evaluate_cli import evaluate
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

app = typer.Typer(help="Evaluate and learn with several inaccurate targets.", no_args_is_help=True)


@app.command()
def demo(epochs: Epochs = None, plot: Plot = None, out: Out = None, seed: Seed = 0, as_json: AsJson = False) -> None:
    """Learn to read digits from a simulated crowd in which many always give the same answer."""
    check_outputs(out, plot=plot)
    from instantiations.miatt.demo import run

    metrics, model, found = run(seed, epochs)
    save(model, out)
    if plot:
        write_plot(found.plot(), plot)
    report(metrics, as_json, "scikit-learn's digits")


@app.command()
def fit(
    file: Targets,
    features: Annotated[
        Path | None,
        typer.Option(
            metavar="X.npy", help="An item is then a row number of this array. For masks: a folder of images."
        ),
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="A, B or hybrid: train under a loss, and learn no reliability.")
    ] = None,
    loss: Annotated[
        str | None, typer.Option(help="cross_entropy (for labels), dice (for masks) or pixel_dice.")
    ] = None,
    aggregate: Annotated[str | None, typer.Option(help="For Method A: mean, trimmed or median_of_means.")] = None,
    weight: Weights = None,
    item: Item = None,
    worker: Worker = None,
    label: Label = None,
    raters: Raters = None,
    header: Header = None,
    missing: Missing = None,
    epochs: Epochs = None,
    out: Out = None,
    seed: Seed = 0,
    device: Device = None,
    resume: Resume = False,
    as_json: AsJson = False,
) -> None:
    """Find each item's class and each source's reliability. With features, learn a predictor too."""
    from algebra import InputError
    from instantiations import miatt
    from instantiations.common.files import read_array

    check_outputs(out, inputs=[*target_files(file), features])
    masks, options = file.is_dir(), dict[str, Any](seed=seed)
    if features is None and (masks or method or loss or aggregate or weight or epochs):
        what = "masks" if masks else "--method, --loss, --aggregate, --weight and --epochs"
        raise InputError(f"{what} need --features")
    if masks or method or loss or aggregate or weight:
        chosen = miatt.Loss(
            loss or ("dice" if masks else "cross_entropy"), method or "A", aggregate=aggregate or "mean"
        )
        options.update(loss=chosen, weights=weights_of(weight))
    targets = read_targets(file, missing, raters, item=item, worker=worker, label=label, header=header)
    if device and not features:
        note("note: without --features there is no network, so --device is not used")
    if features:
        options.update(long_run(out, resume, device), epochs=epochs)
    model: Any
    if features and masks:
        model = miatt.fit_masks(targets, miatt.read_images(features), **options)
        facts: dict[str, Any] = {
            "items": len(targets.items),
            "sources": len(targets.sources),
            "masks": len(targets.masks),
        }
    else:
        model = miatt.fit(targets, features and read_array(features), **options)
        facts = {**{name: len(own) for name, own in model.names._asdict().items()}, "labels": len(targets)}
        ranked = sorted(model.accuracies.items(), key=lambda entry: -entry[1])
        shown = {"most_accurate": ranked[:3], "least_accurate": ranked[::-1][:3]}
        facts |= (
            {"accuracies": dict(ranked)}
            if as_json
            else {key: ", ".join(f"{name} {value:.2f}" for name, value in own) for key, own in shown.items()}
        )
    save(model, out)
    if history := model.result.history:
        facts.update(epochs=len(history), loss=history[-1]["loss"])
    if model.result.notes.get("interrupted") and out and features:
        note("note: to go on, repeat the command with --resume")
    report(facts, as_json, doubts=[] if masks else targets.doubts())


@app.command()
def predict(
    model: Model,
    features: Annotated[
        Path | None, typer.Argument(metavar="[X.npy]", help="One item a row. For masks: a folder of images.")
    ] = None,
    confidence: Annotated[bool, typer.Option("--confidence", help="Add the probability of each label.")] = False,
    spreadsheet: Annotated[bool, typer.Option("--spreadsheet", hidden=True)] = False,  # It is always so.
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For masks: the folder to write them to.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print item,label as CSV: for the labelled items, or for the rows of X."""
    from algebra import InputError
    from instantiations import miatt
    from instantiations.common.files import read_array

    loaded = miatt.load(model)
    if not isinstance(loaded, miatt.Model):
        report({"masks": _write_masks(loaded, model, features, out)}, as_json)
        return
    if out:
        raise InputError("--out is for masks; labels go to standard output")
    array = features and read_array(features)
    labels = loaded.predict(array) if features else list(loaded.labels.values())
    columns = {"item": list(range(len(labels))) if features else loaded.names.items, "label": labels}
    if confidence:
        columns["confidence"] = loaded.confidences(array).astype(float).round(4).tolist()
    if as_json:
        report({f"{name}s": column for name, column in columns.items()}, as_json)
        return
    print_csv([columns, *zip(*columns.values(), strict=True)])


app.command()(evaluate)


def _write_masks(model: Any, file: Path, images: Path | None, out: Path | None) -> int:
    from algebra import InputError, write_atomically
    from instantiations.common.images import png_of, read_rgb
    from instantiations.miatt.masks import image_files

    if images is None or out is None or out.resolve() == images.resolve():
        raise InputError("a model of masks needs a folder of images, and another as --out")
    files = image_files(images)
    if out.exists() and not out.is_dir():
        raise InputError(f"cannot write masks to {out}: it is not a folder")
    out.mkdir(parents=True, exist_ok=True)
    check_outputs(*(out / f"{item}.png" for item in files), inputs=[file, *files.values()])
    for item, path in files.items():
        write_atomically(out / f"{item}.png", png_of(model.predict(read_rgb(path))))
    return len(files)
