"""The options by which a command names its operator and its loss."""

from typing import Annotated, Any

import typer

from instantiations.common.console import load_object

PAPER_LOSSES = ("paper", "no-cp", "no-tp", "op-only")  # the four terms, and the three ablations
LOSSES = (*PAPER_LOSSES, "top-k", "pseudolabels")
FOUND = ("auto", "table", "grammar")

_NAMES = "sum, product, xor, max, min, difference, addition, or FILE.py:NAME for a function of your own."
Operator = Annotated[str, typer.Option(metavar="NAME", help=_NAMES)]
Loss = Annotated[str | None, typer.Option(metavar="NAME", help=f"In place of the likelihood: {', '.join(LOSSES)}.")]


def operator_of(text: str) -> Any:
    """A known name as it is, or the function that `FILE.py:NAME` names."""
    from instantiations.mipll.operators import function_of

    sigma = load_object(text) if ".py" in text.lower() else text
    function_of(sigma)
    return sigma
