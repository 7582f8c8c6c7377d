"""`talg mipll`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from instantiations.console import AsJson, Model, Out, Seed, check_plot, check_writable, note, report, write_plot
from instantiations.mipll.analysis_cli import analyze
from instantiations.mipll.options import Operator, operator_of

app = typer.Typer(help="Learn to classify instances from the labels of whole bags.", no_args_is_help=True)

Epochs = Annotated[int | None, typer.Option(min=1, help="Passes over the bags. By default it follows their number.")]


@app.command()
def demo(
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder with MNIST's IDX files.")] = None,
    operator: Operator = "sum",
    bags: Annotated[int, typer.Option(min=1, help="Training bags.")] = 2000,
    bag_size: Annotated[int, typer.Option(min=1, help="Images in a bag.")] = 2,
    candidates: Annotated[int, typer.Option(min=1, help="Labels given for a bag, of which one is true.")] = 3,
    anchors: Annotated[int, typer.Option(min=0, help="Images whose own label is given.")] = 0,
    epochs: Epochs = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the curves and the confusions.")] = None,
    out: Out = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn to read handwritten digits from the sums of pairs."""
    sigma = operator_of(operator)
    check_plot(plot)
    check_writable(out)
    from instantiations.mipll import protocol

    sizes: dict[str, Any] = {"bags": bags, "bag_size": bag_size, "candidates": candidates, "anchors": anchors}
    outcome = protocol.run(protocol.digits(data), sigma, seed=seed, epochs=epochs, **sizes)
    if out:
        outcome.model.save(out)
    if plot:
        from instantiations.mipll.plots import summary

        write_plot(summary(outcome), plot)
    _note_relabellings(outcome.model.relabellings)
    report(outcome.metrics, as_json, "MNIST" if data else "scikit-learn's digits")


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(metavar="BAGS", help="An .npz file with x and s, or a CSV of image paths.")],
    operator: Annotated[str, typer.Option(metavar="NAME", help="As for demo, or auto to find it among the five.")],
    classes: Annotated[int, typer.Option(min=2, help="Instances have the labels 0 to this number less one.")] = 10,
    validation: Annotated[Path | None, typer.Option(metavar="BAGS", help="Bags that choose the best epoch.")] = None,
    epochs: Epochs = None,
    out: Out = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn a classifier from a file of bags."""
    from instantiations import mipll

    sigma = operator if operator.lower() == "auto" else operator_of(operator)
    check_writable(out, file, validation or file)
    bags, held_out = mipll.read_bags(file), mipll.read_bags(validation) if validation else None
    model = mipll.fit(bags, sigma, classes=classes, validation=held_out, seed=seed, epochs=epochs)
    if out:
        model.save(out)
    _note_relabellings(model.relabellings)
    history, notes = model.result.history, model.result.notes
    facts = {"operator": model.operator, "bags": len(bags), "epochs": len(history), "loss": history[-1]["loss"]}
    shares: dict[str, Any] = {key: notes[key] for key in ("bags_explained", "held_out_explained") if key in notes}
    report({**facts, **shares, "relabellings": model.relabellings["count"]}, as_json)


@app.command()
def predict(
    model: Model,
    instances: Annotated[Path, typer.Argument(metavar="INSTANCES.npy", help="An array with one instance a row.")],
    as_json: AsJson = False,
) -> None:
    """Print the label of each instance, one a line."""
    from instantiations import mipll
    from instantiations.mipll.formats import read_instances

    array = read_instances(instances)
    labels = mipll.load(model).predict(array).tolist()
    if as_json:
        report({"labels": labels}, as_json)
    else:
        print("\n".join(map(str, labels)))


app.command()(analyze)


def _note_relabellings(found: dict[str, Any]) -> None:
    if found["count"] and found["count"] > 1:
        example = ", ".join(f"{label} as {image}" for label, image in enumerate(found["maps"][0]) if label != image)
        note(
            f"note: {found['count']} readings of the labels explain these bags equally well, so the model may read "
            f"{example}. One labelled instance (anchor_x, anchor_y) of each class in {found['settled_by']} settles it."
        )
