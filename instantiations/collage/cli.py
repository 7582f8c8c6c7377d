"""`talg collage`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from instantiations.common.console import (
    AsJson,
    Device,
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

if TYPE_CHECKING:
    from algebra import Term
    from instantiations.collage import Model as Fitted
    from instantiations.collage import Picture

app = typer.Typer(help="Learn the affine maps of collages from their pictures.", no_args_is_help=True)

Plot = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Overlay targets and fit: before, during, after.")]


@app.command()
def demo(
    random: Annotated[bool, typer.Option("--random", help="Random maps and 16 examples, not the paper's.")] = False,
    examples: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Write the examples as files.")] = None,
    plot: Plot = None,
    out: Out = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn the paper's operator F from its four pictures, and try it on unseen terms."""
    check_outputs(out, examples, plot=plot)
    from instantiations import collage

    puzzle = collage.random_puzzle(seed) if random else collage.paper_puzzle()
    if examples:
        collage.write_examples(examples, puzzle.template, puzzle.examples)
    with fitting():
        model = collage.fit(puzzle.template, puzzle.examples, seed=seed)
        save(model, out)
    scores = {"unseen_iou": puzzle.unseen_iou(model.result.algebra), "parameter_error": puzzle.error(model.maps)}
    _finish(model, puzzle.examples, plot, as_json, scores)


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(metavar="EXAMPLES.json", help="Or one image of a self-similar shape.")],
    maps: Annotated[int | None, typer.Option(min=2, help="For one image: how many copies of itself it has.")] = None,
    distance: Annotated[str, typer.Option(metavar="NAME", help="The distance to minimise.")] = "symmetric_difference",
    seconds: Seconds = None,
    plot: Plot = None,
    out: Out = None,
    seed: Seed = 0,
    device: Device = None,
    resume: Resume = False,
    as_json: AsJson = False,
) -> None:
    """Learn the unknown operators. If the pictures are not reached, the best fit is kept and the status is 1."""
    from algebra import InputError
    from instantiations import collage
    from instantiations.collage.formats import image_files
    from instantiations.common.images import IMAGE_SUFFIXES

    if (maps is None) == (file.suffix.lower() in IMAGE_SUFFIXES):
        raise InputError(f"{file}: one image needs --maps, the number of its maps, and a JSON file takes no --maps")
    check_outputs(out, plot=plot, inputs=[file])
    options: dict[str, Any] = {"seed": seed, "seconds": seconds, **long_run(out, resume, device)}
    if maps is None:
        template, examples = collage.read_examples(file, distance)
        check_outputs(out, plot=plot, inputs=image_files(file))
        with fitting():
            model = collage.fit(template, examples, **options)
            save(model, out)
        _finish(model, examples, plot, as_json, {})
    else:
        image = collage.read_picture(file)
        with fitting():
            model = collage.fit_self_similar(image, maps, distance, **options)
            save(model, out)
        redrawn = {key: model.result.notes[key] for key in ("shape", "depth")}
        _finish(model, [(model.result.notes["term"], image)], plot, as_json, redrawn)


@app.command()
def predict(
    model: Model,
    term: Annotated[str, typer.Argument(metavar="TERM", help="Such as 'F[tri, sq]', or a file that fit takes.")],
    out: Annotated[Path, typer.Option(metavar="FILE.png", help="A PNG or SVG file.")],
    size: Annotated[int | None, typer.Option(min=1, help="Pixels along the longer side; as in the examples.")] = None,
    depth: Annotated[int, typer.Option(min=1, max=10_000, help="Nest the term so deep in its own leaves.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Draw a term in the window of the examples. The terms of a JSON file go to FILE-0.png, FILE-1.png and so on."""
    check_outputs(out, inputs=[model])
    from algebra import InputError, Term
    from instantiations import collage
    from instantiations.collage.formats import image_files
    from instantiations.collage.model import is_file_name
    from instantiations.collage.template import nested
    from instantiations.common.files import naming

    fitted, written = collage.load(model), dict[Path, Term]()
    if not is_file_name(term):
        with naming("the term"):
            written[out] = nested(fitted.template.term(term), depth)
    elif Path(term).suffix.lower() == ".json":
        for number, part in enumerate(fitted.terms_in(term)):
            written[out.with_stem(f"{out.stem}-{number}")] = nested(part, depth)
        check_outputs(*written, inputs=[model, Path(term), *image_files(term)])
    elif depth > 1:
        raise InputError("--depth is for a term, not for an image")
    else:
        check_outputs(out, inputs=[Path(term)])
        drawn = fitted.predict(term, size)
        assert isinstance(drawn, collage.Raster)
        collage.write_picture(drawn, out)
    for path, part in written.items():
        fitted.write(part, path, size)
    doubts = fitted.warnings(*written.values())
    if as_json:
        files = [str(path) for path in written or [out]]
        report({"out": str(out), "files": files, "window": fitted.window}, as_json, doubts=doubts)
    else:
        show_doubts(doubts)


def _finish(
    model: "Fitted",
    examples: "Sequence[tuple[Term | str, Picture]]",
    plot: Path | None,
    as_json: bool,
    more: Mapping[str, object],
) -> None:
    if plot:
        from instantiations.collage.plots import overlays

        write_plot(overlays(model, examples), plot)
    notes, residual = model.result.notes, model.residual
    facts = {
        "reached": model.reached,
        "residual": residual if residual < float("inf") else None,
        "iou": notes["iou"],
        **more,
    }
    if as_json:
        operators = {name: matrices.tolist() for name, matrices in model.maps.items()}
        facts.update(operators=operators, open=model.open, missed=notes["missed"])
    else:
        rows = {
            f"{name}, map {number}": "\n".join(" ".join(f"{entry:9.4f}" for entry in row) for row in matrix)
            for name, matrices in model.maps.items()
            for number, matrix in enumerate(matrices.round(4) + 0.0, start=1)
        }
        facts.update(rows)
    report(facts, as_json, doubts=model.doubts)
    if not model.reached:
        raise typer.Exit(1)
