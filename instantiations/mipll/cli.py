"""`talg mipll`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from instantiations.console import AsJson, Model, Out, Seed, check_plot, check_writable, load_object, report, write_plot

app = typer.Typer(help="Learn to classify instances from the labels of whole bags.", no_args_is_help=True)

Operator = Annotated[
    str, typer.Option(metavar="NAME", help="sum, product, xor, max, min, or FILE.py:NAME for a function of your own.")
]
Epochs = Annotated[int | None, typer.Option(min=1, help="Passes over the bags. By default it follows their number.")]


@app.command()
def demo(
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder with MNIST's IDX files.")] = None,
    operator: Operator = "sum",
    bags: Annotated[int, typer.Option(min=1, help="Training bags.")] = 2000,
    bag_size: Annotated[int, typer.Option(min=1, help="Images in a bag.")] = 2,
    candidates: Annotated[int, typer.Option(min=1, help="Labels given for a bag, of which one is true.")] = 3,
    epochs: Epochs = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the curves and the confusions.")] = None,
    out: Out = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn to read handwritten digits from the sums of pairs."""
    sigma = _operator(operator)
    check_plot(plot)
    check_writable(out)
    from instantiations.mipll import protocol

    sizes = {"bags": bags, "bag_size": bag_size, "candidates": candidates}
    outcome = protocol.run(protocol.digits(data), sigma, seed=seed, epochs=epochs, **sizes)
    if out:
        outcome.model.save(out)
    if plot:
        from instantiations.mipll.plots import summary

        write_plot(summary(outcome), plot)
    report(outcome.metrics, as_json, "MNIST" if data else "scikit-learn's digits")


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(metavar="BAGS", help="An .npz file with x and s, or a CSV of image paths.")],
    operator: Operator,
    classes: Annotated[int, typer.Option(min=2, help="Instances have the labels 0 to this number less one.")] = 10,
    validation: Annotated[Path | None, typer.Option(metavar="BAGS", help="Bags that choose the best epoch.")] = None,
    epochs: Epochs = None,
    out: Out = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn a classifier from a file of bags."""
    from instantiations import mipll

    sigma = _operator(operator)
    check_writable(out, file, validation or file)
    bags, held_out = mipll.read_bags(file), mipll.read_bags(validation) if validation else None
    model = mipll.fit(bags, sigma, classes=classes, validation=held_out, seed=seed, epochs=epochs)
    if out:
        model.save(out)
    result = model.result
    facts = {"operator": result.notes["operator"], "bags": len(bags), "epochs": len(result.history)}
    explained = float(result.values[: len(bags)].mean())
    report({**facts, "loss": result.history[-1]["loss"], "bags_explained": explained}, as_json)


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


def _operator(text: str) -> Any:
    from instantiations.mipll.operators import function_of

    sigma = load_object(text) if ".py" in text else text
    function_of(sigma)
    return sigma
