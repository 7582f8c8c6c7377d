"""Doubts: what a fit could not settle, and what would settle it."""

from __future__ import annotations


class Doubt(str):
    """One sentence on something that a result leaves open. It is text, so it prints and goes into JSON as it is.

    Args:
        kind: A short fixed name that a program can test, such as "unfinished" or "relabelling".
        finding: What is open, as a clause.
        remedy: What would settle it, as a clause.

    >>> doubt = Doubt("unfinished", "the search ran out of time", "give it more `seconds`")
    >>> doubt.kind, str(doubt)
    ('unfinished', 'the search ran out of time; give it more `seconds`')
    """

    kind: str
    finding: str
    remedy: str

    def __new__(cls, kind: str, finding: str, remedy: str) -> Doubt:
        doubt = super().__new__(cls, f"{finding}; {remedy}")
        doubt.kind, doubt.finding, doubt.remedy = kind, finding, remedy
        return doubt

    def __reduce__(self) -> tuple[type[Doubt], tuple[str, str, str]]:
        return Doubt, (self.kind, self.finding, self.remedy)


class DoubtWarning(UserWarning):
    """The category under which a fit warns of each of its doubts.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", DoubtWarning)  # a doubtful fit now raises
    """
