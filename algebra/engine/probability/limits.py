"""How large an exact plan may be."""

from dataclasses import dataclass

from algebra.errors import LimitError

MAX_DRAWS = 1 << 17  # random variables of one term
MAX_TABLE = 1 << 22  # entries of one table, or of one joint distribution
MAX_ENTRIES = 1 << 25  # entries of all tables of a plan
MAX_WORK = 1 << 31  # numbers that elimination reads and writes, which take a few nanoseconds each
MAX_CONVOLUTION = 1 << 32  # products in one step


@dataclass(frozen=True)
class Limits:
    """The limits on tables, scaled by `effort`."""

    effort: float = 1.0

    def check_table(self, size: int, what: str) -> None:
        _check(size, what, int(MAX_TABLE * self.effort))

    def check_total(self, size: int, what: str) -> None:
        _check(size, what, int(MAX_ENTRIES * self.effort))

    def check_work(self, size: int) -> None:
        _check(size, "planning this term", int(MAX_WORK * self.effort))


def _check(size: int, what: str, limit: int) -> None:
    if size > limit:
        shown = f"{size:,}" if size < 10**18 else f"2^{size.bit_length() - 1}"
        raise LimitError(
            f"{what} needs at least {shown} entries, past the limit of {limit:,}; "
            "write it with operators of fewer arguments or fewer distinct results, or share fewer subterms"
        )


def check_draws(count: int) -> None:
    if count > MAX_DRAWS:
        raise LimitError(f"the term has {count:,} random variables, past the limit of {MAX_DRAWS:,}")


def check_convolution(left: int, right: int) -> None:
    if left * right > MAX_CONVOLUTION:
        raise LimitError(
            f"this sum has {left + right - 1:,} values, and adding its two halves needs {left * right:,} products, "
            f"past the limit of {MAX_CONVOLUTION:,}; add fewer or smaller numbers"
        )
