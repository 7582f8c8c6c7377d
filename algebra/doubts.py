"""Doubts: what a fit could not settle, and what would settle it."""

from __future__ import annotations


class Doubt(str):
    """One sentence on something that a result leaves open. It is text, so it prints and goes into JSON as it is.

    These are the kinds that any task can have. A ready-made problem may add its own.

    - "unfinished": the time ran out, or Ctrl-C was pressed, before the search had ended.
    - "relabelling": a renaming of a classifier's labels explains the examples as well. For long terms, only
      exchanges of two labels, rotations and the reversal are tried.
    - "few examples", "anchor": only a few examples, or a single labelled one, decide what the labels mean.
    - "unused labels", "one class": a classifier never gives some labels, or always gives one.
    - "operator", "rival operator": an operator that was found beside a classifier may not be the right one.
    - "open entries": other values in a table would do as well.
    - "memorised": a term from a grammar may only repeat its examples.
    - "memorised labels": with `noise`, a classifier may have learned the wrong labels by heart.
    - "constant", "no rivals": a predicate says the same of all objects, or `contrast` had no others to try.
    - "undecided law": a law could not be checked on some values.
    - "estimate": the probabilities were estimated, and the estimate may mislead.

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
