"""`talg mipll`"""

import warnings
from itertools import chain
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
    Seconds,
    Seed,
    check_outputs,
    column_list,
    column_option,
    fitting,
    long_run,
    note,
    report,
    save,
    source_of,
    write_plot,
)
from instantiations.mipll.analysis.cli import analyze
from instantiations.mipll.options import FOUND, Loss, Operator, operator_of
from instantiations.mipll.paper.cli import reproduce

app = typer.Typer(help="Learn to classify instances from the labels of whole bags.", no_args_is_help=True)

Plot = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the curves and the violated bags.")]
Label = Annotated[str | None, column_option("In a CSV file, the column of the labels.")]
Images = Annotated[str | None, typer.Option(metavar="A,B", help="In a CSV file, the columns of the images.")]
_FINDING = "auto (among the five of the paper), table or grammar"
_LISTED_BAGS = 10


@app.command()
def demo(
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder with MNIST's IDX files.")] = None,
    operator: Operator = "sum",
    find: Annotated[
        str | None, typer.Option(metavar="HOW", help=f"Hide the operator, and find it: {_FINDING}.")
    ] = None,
    bags: Annotated[int, typer.Option(min=1, help="Training bags.")] = 2000,
    bag_size: Annotated[int, typer.Option(min=1, help="Images in a bag.")] = 2,
    candidates: Annotated[int, typer.Option(min=1, help="Labels given for a bag, of which one is true.")] = 3,
    anchors: Annotated[int, typer.Option(min=0, help="Images whose own label is given.")] = 0,
    noise: Annotated[float, typer.Option(min=0, max=1, help="The share of bag labels to corrupt.")] = 0.0,
    loss: Loss = None,
    epochs: Epochs = None,
    plot: Plot = None,
    out: Out = None,
    device: Device = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn to read handwritten digits from the sums of pairs."""
    if operator.lower() in FOUND:
        operator, find = "sum", operator
    if find is not None and find.lower() not in FOUND:
        raise typer.BadParameter(f"choose {_FINDING}", param_hint="--find")
    sigma = operator_of(operator)
    check_outputs(out, plot=plot, inputs=[source_of(operator), *(data.glob("*ubyte*") if data else ())])
    from instantiations.mipll import protocol

    settings: dict[str, Any] = {"bags": bags, "bag_size": bag_size, "candidates": candidates, "anchors": anchors}
    settings.update(noise=noise, find_operator=find, loss=loss, epochs=epochs, device=device)
    with fitting():
        outcome = protocol.run(protocol.digits(data), sigma, seed=seed, **settings)
        save(outcome.model, out)
    _show(outcome.model, plot, outcome.bags, outcome.truth, outcome.predicted)
    report(outcome.metrics, as_json, "MNIST" if data else "scikit-learn's digits", doubts=outcome.model.result.doubts)


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(metavar="BAGS", help="An .npz file with x and s, or a CSV of image paths.")],
    operator: Annotated[str, typer.Option(metavar="NAME", help=f"As for demo; or to find it, {_FINDING}.")],
    classes: Annotated[int, typer.Option(min=2, help="Instances have the labels 0 to this number less one.")] = 10,
    validation: Annotated[Path | None, typer.Option(metavar="BAGS", help="Bags that choose the best epoch.")] = None,
    label: Label = None,
    images: Images = None,
    augment: Annotated[bool | None, typer.Option(help="Turn and shift instances. By default: uint8 pictures.")] = None,
    each_position: Annotated[bool, typer.Option("--each-position", help="A classifier for each position.")] = False,
    noise: Annotated[float | None, typer.Option(help="The share of wrong labels. By default it is estimated.")] = None,
    loss: Loss = None,
    epochs: Epochs = None,
    plot: Plot = None,
    out: Out = None,
    seconds: Seconds = None,
    resume: Resume = False,
    device: Device = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn a classifier from a file of bags."""
    from instantiations.mipll import fitting as learning
    from instantiations.mipll.formats import bag_files, read_bags

    sigma = operator if operator.lower() in FOUND else operator_of(operator)
    check_outputs(out, plot=plot, inputs=chain([source_of(operator)], bag_files(file, validation)))
    settings = {"each_position": each_position, "noise": noise, "loss": loss, **long_run(out, resume, device)}
    bags = read_bags(file, label=label, images=column_list(images))
    held_out = read_bags(validation, label=label, images=column_list(images)) if validation else None
    settings.update(seed=seed, epochs=epochs, seconds=seconds, augment=augment)
    with fitting():
        model = learning.fit(bags, sigma, classes=classes, validation=held_out, **settings)
        save(model, out)
    _show(model, plot, bags)
    history, notes = model.result.history, model.result.notes
    facts = {"operator": model.operator, "bags": len(bags), "epochs": len(history), "loss": history[-1]["loss"]}
    facts.update({key: notes[key] for key in ("bags_explained", "held_out_explained", "noise") if key in notes})
    facts.update(relabellings=model.relabellings["count"], mislabelled=model.suspects)
    if as_json and model.table is not None:
        facts["table"] = model.table.tolist()
    if not as_json:
        facts["noise"] = "not known (too few bags to tell, or stopped)" if model.noise is None else model.noise
        places, more = map(bags.place, model.mislabelled[:_LISTED_BAGS]), len(model.mislabelled) - _LISTED_BAGS
        facts["mislabelled"] = ", ".join(places) or "none"
        if more > 0:
            facts["mislabelled"] += f" and {more:,} more (--json lists all)"
    report(facts, as_json, doubts=model.result.doubts)
    if not as_json and model.operator == "table":
        print(model.table)


@app.command()
def predict(
    model: Model,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An .npy array of instances, or a file of bags.")],
    position: Annotated[int | None, typer.Option(min=0, help="From 0, if each has a classifier.")] = None,
    label: Label = None,
    images: Images = None,
    as_json: AsJson = False,
) -> None:
    """Print the label of each instance: one a line, or for bags those of one bag in a line."""
    from instantiations.mipll.model import load

    with warnings.catch_warnings(record=True) as caught:
        labels = load(model).predict(file, position, label=label, images=column_list(images)).tolist()
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        note(f"doubt: {message}")
    labels = [[found for found in row if found >= 0] if isinstance(row, list) else row for row in labels]
    if as_json:
        report({"labels": labels}, as_json)
    else:
        print("\n".join(" ".join(map(str, row)) if isinstance(row, list) else str(row) for row in labels))


app.command()(analyze)
app.command()(reproduce)


def _show(model: Any, plot: Path | None, *plotted: Any) -> None:
    if plot:
        from instantiations.mipll.plots import summary

        write_plot(summary(model, *plotted), plot)
