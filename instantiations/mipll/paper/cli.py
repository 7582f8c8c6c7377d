"""`talg mipll reproduce`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from instantiations.common.console import AsJson, Device, Ray, RayAddress, Workers, note, report
from instantiations.mipll.paper.studies import STUDIES


def _each(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{text} Repeat it for several; by default all.")


def reproduce(
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder with MNIST's IDX files.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results go. A rerun goes on.")] = Path("reproduction"),
    study: Annotated[list[str] | None, _each("NAME", f"{', '.join(STUDIES)}.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="By default the paper's: 20 or 10, by study.")] = None,
    operator: Annotated[list[str] | None, _each("NAME", "sum, product or xor.")] = None,
    method: Annotated[list[str] | None, _each("NAME", "paper, or ours for this library's default.")] = None,
    rate: Annotated[list[float] | None, _each("SHARE", "A rate of the noise study: 0, 0.3, and 0.5 to 0.9.")] = None,
    bags: Annotated[int, typer.Option(min=1, help="Training bags.")] = 2000,
    workers: Workers = None,
    ray: Ray = False,
    ray_address: RayAddress = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Run the studies of Upreti and Belle, and write tables and plots with their figures beside ours."""
    from instantiations.mipll.paper import reproducing

    if data is None:
        note("note: without --data, scikit-learn's 8x8 digits stand in for MNIST, on which the paper's figures rest")
    given = {"studies": study, "operators": operator, "methods": method, "rates": rate}
    chosen: dict[str, Any] = {name: value for name, value in given.items() if value}
    where: dict[str, Any] = {"workers": workers, "ray": ray_address or ray, "device": device}
    tables = reproducing.reproduce(out, data, seeds=seeds, bags=bags, **chosen, **where)
    if as_json:
        report({name: table.records() for name, table in tables.items()}, as_json)
    else:
        print((out / "results.md").read_text("utf-8"))
    note(f"note: the tables and plots are in {out}")
