"""The option by which a command names its operator."""

from typing import Annotated, Any

import typer

from instantiations.console import load_object

Operator = Annotated[
    str, typer.Option(metavar="NAME", help="sum, product, xor, max, min, or FILE.py:NAME for a function of your own.")
]


def operator_of(text: str) -> Any:
    """A known name as it is, or the function that `FILE.py:NAME` names."""
    from instantiations.mipll.operators import function_of

    sigma = load_object(text) if ".py" in text else text
    function_of(sigma)
    return sigma
