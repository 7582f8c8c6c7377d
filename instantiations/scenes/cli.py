"""`talg scenes`"""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from instantiations import scenes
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
    fitting,
    long_run,
    report,
    save,
    show_doubts,
    write_plot,
)

app = typer.Typer(help="Learn what words mean from descriptions of scenes.", no_args_is_help=True)

Logic = Annotated[str, typer.Option(metavar="NAME", help="godel, product or lukasiewicz.")]
Objective = Annotated[str, typer.Option(metavar="NAME", help="contrast, or paper for the mean truth, which collapses.")]
Groups = Annotated[bool, typer.Option(help="Whether the learner is told which words exclude each other.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the scene with the variables marked.")]
Images = Annotated[Path | None, typer.Option(metavar="DIR", help="For a CLEVR scene file: the folder of its images.")]


@app.command()
def demo(
    groups: Groups = True,
    logic: Logic = "godel",
    objective: Objective = "contrast",
    epochs: Epochs = None,
    plot: Plot = None,
    out: Out = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Draw scenes of shapes, learn their words from descriptions alone, and test on new scenes."""
    from algebra import Stopwatch

    check_outputs(out, plot=plot)
    stopwatch, drawn = Stopwatch(), scenes.draw_scenes(200, seed)
    seen, unseen = drawn[:160], drawn[160:]
    epochs = epochs or (12 if groups else 40)
    descriptions = scenes.describe(seen, 8, relations=True, groups=groups, seed=seed)
    model = _fitted(descriptions, out, logic=logic, objective=objective, seed=seed, epochs=epochs)
    scene = max(unseen, key=len)
    formula = scenes.describe(scenes.Annotated([scene], drawn.groups, drawn.relations), 1, relations=True, seed=seed)
    found = model.ground(formula.examples[0].formula, scene.objects, scene.positions)
    if plot:
        _plot(found, scene, plot)
    facts = {"descriptions": len(descriptions), **scenes.score(model, unseen, 4), **found._asdict()}
    facts["seconds"] = round(stopwatch.seconds, 1)
    report(facts, as_json, "Shapes, in 40 unseen scenes", doubts=model.doubts)


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(metavar="EXAMPLES.json", help="Descriptions, or a CLEVR scene file.")],
    images: Images = None,
    validation: Annotated[Path | None, typer.Option(metavar="FILE", help="Descriptions that choose the epoch.")] = None,
    augment: Annotated[bool | None, typer.Option(help="Shift and partly hide crops. By default: colour ones.")] = None,
    groups: Groups = True,
    logic: Logic = "godel",
    objective: Objective = "contrast",
    epochs: Epochs = None,
    seconds: Seconds = None,
    out: Out = None,
    seed: Seed = 0,
    device: Device = None,
    resume: Resume = False,
    as_json: AsJson = False,
) -> None:
    """Learn the predicates that a file of descriptions uses."""
    from instantiations.scenes import formats

    named = [array for given in (file, validation) if given and out for array in formats.files_named_in(given)]
    check_outputs(out, inputs=[file, validation, *_pictures(images), *named])
    descriptions, options = formats.read_descriptions(file, images, seed), long_run(out, resume, device)
    if not groups:
        descriptions.groups = {}
    if validation:
        options["validation"] = formats.read_descriptions(validation, images, seed)
    options.update(logic=logic, objective=objective, augment=augment, epochs=epochs, seconds=seconds, seed=seed)
    result = _fitted(descriptions, out, **options).result
    facts = {"descriptions": len(descriptions), "predicates": list(descriptions.arities), "epochs": len(result.history)}
    facts.update(mean_truth=float(result.value), agreement=result.notes["agreement"])
    report(facts, as_json, doubts=result.doubts)


@app.command()
def predict(
    model: Model,
    file: Annotated[Path, typer.Argument(metavar="OBJECTS.npy", help="One object a row, or a file that fit takes.")],
    images: Images = None,
    as_json: AsJson = False,
) -> None:
    """Print CSV: a column of truth values for each unary predicate, and a row for each object."""
    from algebra import InputError
    from instantiations.common.tables import as_csv

    fitted = scenes.load(model)
    columns = {name: truths.astype(float).round(6).tolist() for name, truths in fitted.predict(file, images).items()}
    if not columns:
        raise InputError(f"{model} has relations only; `talg scenes ground` uses those")
    show_doubts(fitted.doubts)
    if as_json:
        report(columns, as_json)
    else:
        sys.stdout.write(as_csv([columns]))
        sys.stdout.writelines(",".join(map(str, row)) + "\n" for row in zip(*columns.values(), strict=True))


@app.command()
def ground(
    model: Model,
    formula: Annotated[str, typer.Argument(metavar="FORMULA", help='Such as "red[x] & left[x, y]".')],
    file: Annotated[Path, typer.Argument(metavar="OBJECTS.npy", help="One scene's objects, or a CLEVR scene file.")],
    rows: Annotated[str | None, typer.Option(metavar="0,1,2", help="The rows of the scene; by default all.")] = None,
    positions: Annotated[Path | None, typer.Option(metavar="FILE.npy", help="A row for each object.")] = None,
    picture: Annotated[Path | None, typer.Option(metavar="IMAGE", help="Plot on this; positions are its x, y.")] = None,
    scene: Annotated[int | None, typer.Option(metavar="N", help="For a CLEVR scene file: the image_index.")] = None,
    images: Images = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Print the best assignment for a description, as rows of the file, and its truth value."""
    from algebra import DoubtWarning

    check_outputs(plot=plot, inputs=[model, file, positions, picture, *_pictures(images)])
    if file.suffix.lower() == ".json":
        _refuse({"--rows": rows, "--positions": positions, "--picture": picture}, "is for an .npy file of objects")
        known = _clevr_scene(file, images, scene)
    else:
        _refuse({"--scene": scene, "--images": images}, "is for a CLEVR scene file")
        _refuse({"--picture": None if positions and plot else picture}, "needs --positions and --plot")
        numbers, known = _listed_scene(file, rows, positions, picture)
    places = known.positions if known.positions.shape[1] else None
    fitted = scenes.load(model)
    with warnings.catch_warnings(record=True, action="always", category=DoubtWarning) as caught:
        found = fitted.ground(formula, known.objects, places)
    doubts = [*fitted.doubts, *(str(warning.message) for warning in caught if warning.category is DoubtWarning)]
    if plot:
        _plot(found, known, plot)
    assignment = {name: numbers[place] if rows else place for name, place in found.assignment.items()}
    shown = assignment if as_json else ", ".join(f"{name} = {row}" for name, row in assignment.items())
    report({"value": found.value, "assignment": shown}, as_json, doubts=doubts)


def _fitted(descriptions: "scenes.Descriptions", out: Path | None, **options: Any) -> "scenes.Model":
    with fitting():
        model = scenes.fit(descriptions, **options)
        save(model, out)
    return model


def _pictures(folder: Path | None) -> list[Path]:
    """The folders in which CLEVR's images are looked for."""
    return [folder, *folder.rglob("*/")] if folder else []


def _plot(found: "scenes.Grounding", scene: "scenes.Scene", path: Path) -> None:
    picture, positions = scene.picture and scene.picture(), scene.positions if scene.positions.size else None
    write_plot(scenes.plot_grounding(found, scene.objects, positions, picture=picture, circles=scene.circles), path)


def _refuse(options: dict[str, object], reason: str) -> None:
    from algebra import InputError

    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{given[0]} {reason}")


def _clevr_scene(file: Path, images: Path | None, index: int | None) -> "scenes.Scene":
    from algebra import InputError
    from instantiations.common.files import read_json
    from instantiations.scenes.data.clevr import clevr_scenes

    if index is None:
        raise InputError(f"give an .npy file of objects, or if {file} is a CLEVR scene file, choose one with --scene")
    return clevr_scenes(read_json(file), file, images, only=index)[0]


def _listed_scene(
    file: Path, rows: str | None, positions: Path | None, picture: Path | None
) -> tuple[list[int], "scenes.Scene"]:
    from algebra import InputError
    from instantiations.common.files import read_array
    from instantiations.common.images import read_image
    from instantiations.scenes.descriptions import checked_positions, checked_scene

    objects = read_array(file)
    places = checked_positions(read_array(positions) if positions else None, len(objects))
    try:
        listed = [int(row) for row in rows.replace(",", " ").split()] if rows else range(len(objects))
        numbers = list(checked_scene(listed, len(objects)))
    except ValueError as error:
        reason = error if isinstance(error, InputError) else "give row numbers, such as 0,1,2"
        raise InputError(f"--rows: {reason}") from None
    image = read_image(picture) if picture else None
    shown = (lambda: image) if image else None
    return numbers, scenes.Scene(objects[numbers], places[numbers], {}, shown, places[numbers, :2])
