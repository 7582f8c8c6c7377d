"""`talg miatt evaluate`"""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from instantiations.common.console import AsJson, check_outputs, report, write_plot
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
    from instantiations.miatt.names import ByItem


def evaluate(
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="A table item,label, a folder of masks, or a model.")
    ],
    file: Targets,
    features: Annotated[Path | None, typer.Option(metavar="X.npy", help="What a model is to predict from.")] = None,
    weight: Weights = None,
    blend: Annotated[float, typer.Option(min=0, max=1, help="The part of the best target, beside noisy or.")] = 0.5,
    met: Annotated[float, typer.Option(min=0, max=1, help="For masks: the overlap that meets a fact.")] = 0.7,
    failed: Annotated[float, typer.Option(min=0, max=1, help="For masks: an overlap below this fails it.")] = 0.5,
    item: Item = None,
    worker: Worker = None,
    label: Label = None,
    raters: Raters = None,
    header: Header = None,
    missing: Missing = None,
    failures: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="List each failed fact.")] = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Score predictions against several targets, and show which they fail."""
    from algebra import DoubtWarning, write_atomically
    from instantiations import miatt
    from instantiations.common.tables import as_csv

    check_outputs(failures, plot=plot, inputs=[predictions, *target_files(file), features])
    targets = read_targets(file, missing, item, worker, label, raters, header)
    weights, predicted = weights_of(weight), _predicted(predictions, features, file.is_dir())
    if isinstance(targets, miatt.Masks):
        found = miatt.evaluate_masks(predicted, targets, met=met, failed=failed, weights=weights, blend=blend)
    else:
        with warnings.catch_warnings(action="ignore", category=DoubtWarning):
            found = miatt.evaluate(predicted, targets, weights=weights, blend=blend)
    facts: dict[str, object] = {"items": len(found.items), **found.summary()}
    if len(found.targets) > 1:
        assessed = miatt.assess(targets)
        facts |= {f"targets_{name}": value for name, value in vars(assessed).items() if isinstance(value, float)}
    if failures:
        listed = as_csv([("item", "target", "fact"), *found.failures()])
        write_atomically(failures, listed.encode(errors="backslashreplace"))
    if plot:
        write_plot(found.plot(), plot)
    report({**facts, "targets": found.table()} if as_json else facts, as_json, doubts=found.doubts)
    if not as_json:
        print(found)


def _predicted(path: Path, features: Path | None, masks: bool) -> "ByItem":
    from algebra import InputError
    from instantiations import miatt
    from instantiations.common.files import read_array
    from instantiations.miatt.masks import read_mask_folder

    if not _is_model(path):
        if features or (path.exists() and path.is_dir() != masks):
            wanted = "a model, as --features is given" if features else "a folder of masks" if masks else "a table"
            raise InputError(f"{path} must be {wanted}")
        return read_mask_folder(path) if masks else miatt.read_predictions(path)
    model = miatt.load(path)
    if isinstance(model, miatt.Model) == masks:
        raise InputError(f"{path} is no model of {'masks' if masks else 'class labels'}")
    if isinstance(model, miatt.Model):
        return model.predict(read_array(features)) if features else model.labels
    if features is None:
        raise InputError("a model of masks needs a folder of images as --features")
    return {item: model.predict(image) for item, image in miatt.read_images(features).items()}


def _is_model(path: Path) -> bool:
    """A model file begins with the length of its description, in eight bytes, and then that."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"
