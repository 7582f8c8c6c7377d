"""`talg mipll`"""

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
from instantiations.mipll.analysis_cli import analyze
from instantiations.mipll.options import FOUND, Loss, Operator, operator_of
from instantiations.mipll.paper.cli import reproduce

app = typer.Typer(help="Learn to classify instances from the labels of whole bags.", no_args_is_help=True)

Plot = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the curves and the violated bags.")]
_FINDING = "auto (among the five of the paper), table or grammar"
_LISTED_BAGS = 10
_SURE = 0.95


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
    label: Annotated[str | None, column_option("In a CSV file, the column of the labels.")] = None,
    images: Annotated[str | None, typer.Option(metavar="A,B", help="In a CSV file, the columns of the images.")] = None,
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
    from instantiations import mipll
    from instantiations.mipll.formats import bag_files

    sigma = operator if operator.lower() in FOUND else operator_of(operator)
    check_outputs(out, plot=plot, inputs=chain([source_of(operator)], bag_files(file, validation)))
    settings = {"each_position": each_position, "noise": noise, "loss": loss, **long_run(out, resume, device)}
    bags = mipll.read_bags(file, label=label, images=column_list(images))
    held_out = mipll.read_bags(validation, label=label, images=column_list(images)) if validation else None
    settings.update(seed=seed, epochs=epochs, seconds=seconds)
    with fitting():
        model = mipll.fit(bags, sigma, classes=classes, validation=held_out, **settings)
        save(model, out)
    _show(model, plot, bags)
    history, notes = model.result.history, model.result.notes
    facts = {"operator": model.operator, "bags": len(bags), "epochs": len(history), "loss": history[-1]["loss"]}
    facts.update({key: notes[key] for key in ("bags_explained", "held_out_explained", "noise") if key in notes})
    facts.update(relabellings=model.relabellings["count"], mislabelled=model.mislabelled)
    if as_json and model.table is not None:
        facts["table"] = model.table.tolist()
    if not as_json:
        facts["noise"] = "not known (too few bags to tell, or stopped)" if model.noise is None else model.noise
        places, more = map(bags.place, model.mislabelled[:_LISTED_BAGS]), len(model.mislabelled) - _LISTED_BAGS
        facts["mislabelled"] = (", ".join(places) or "none") + f" and {more:,} more (--json lists all)" * (more > 0)
    report(facts, as_json, doubts=model.result.doubts)
    if not as_json and model.operator == "table":
        print(model.table)


@app.command()
def predict(
    model: Model,
    instances: Annotated[Path, typer.Argument(metavar="INSTANCES.npy", help="An array with one instance a row.")],
    position: Annotated[int | None, typer.Option(min=0, help="From 0, if each has its own classifier.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the label of each instance, one a line."""
    from instantiations import mipll
    from instantiations.common.files import read_array

    array = read_array(instances)
    labels = mipll.load(model).predict(array, position).tolist()
    if as_json:
        report({"labels": labels}, as_json)
    else:
        print("\n".join(map(str, labels)))


app.command()(analyze)
app.command()(reproduce)


def _show(model: Any, plot: Path | None, *plotted: Any) -> None:
    if plot:
        from instantiations.mipll.plots import summary

        write_plot(summary(model, *plotted), plot)
    if rows := model.result.notes.get("doubtful_anchors"):
        note(f"note: the anchors in rows {rows} look like instances of other classes; check their labels, or give more")
    if (certainty := model.result.notes.get("anchor_certainty", 1)) < _SURE:
        note(f"note: the anchors are hard to read, and only {certainty:.0%} sure of what the labels mean; give more")
    found = model.relabellings
    if found["count"] and found["count"] > 1:
        example = ""
        if found["maps"] and isinstance(found["maps"][0][0], int):
            moved = (f"{label} as {image}" for label, image in enumerate(found["maps"][0]) if label != image)
            example = f", so the model may read {', '.join(moved)}"
        kind = "class" if isinstance(found["settled_by"][0], int) else "[position, class]"
        note(
            f"note: {found['count']:,} readings of the labels explain these bags equally well{example}. "
            f"One labelled instance (anchor_x, anchor_y) of each {kind} in {found['settled_by']} settles it."
        )
