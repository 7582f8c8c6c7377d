"""What tells one fit from another, so that a checkpoint is resumed only by the fit that wrote it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from algebra.arrays.columns import Column
from algebra.arrays.streams import Stream
from algebra.engine.corpus import Corpus
from algebra.fit.checkpoint_file import Digests
from algebra.fit.options import NOT_COMPARED, Training
from algebra.laws import Law
from algebra.runtime.fingerprints import fingerprint
from algebra.semantics.objective import Objective

_ROWS_AT_ONCE = 256


def data_digests(task: Objective, corpus: Corpus, seed: int, ties: bool) -> Digests:
    """Digests of the holes, the examples and the plain settings of a fit."""
    columns = [part for pinned in corpus.pins.values() for part in (pinned.data, pinned.index)]
    for objects in corpus.objects.values():
        columns += [objects.pool, objects.index, objects.start, objects.count]
    digests = {key: _column_digest(column) for key, column in {id(column): column for column in columns}.items()}
    terms = [(shape.term, shape.searched) for shape in corpus.shapes]
    return {
        "holes": fingerprint(list(task.algebra.holes)),
        "examples": fingerprint([terms, corpus.shape_of, [digests[id(column)] for column in columns]]),
        "logic": fingerprint(task.algebra.logic),
        "seed": fingerprint(seed),
        "ties": fingerprint(bool(ties)),
    }


def code_digests(task: Objective, laws: Sequence[Law], training: Training) -> Digests:
    """Digests of the operators, families, laws and options of a fit, with all that their functions refer to."""
    algebra = task.algebra
    options = [field.name for field in dataclasses.fields(training) if field.name not in NOT_COMPARED]
    return {
        "operators": fingerprint({name: operator.function for name, operator in algebra.operators.items()}),
        "rules": fingerprint([(rule.head, rule.conditions) for rules in algebra.program.values() for rule in rules]),
        "families": fingerprint([(algebra.symbols[name], family) for name, family in algebra.holes.items()]),
        "task": fingerprint([task.opt, task.combine, task.goal, task.grounding]),
        "laws": fingerprint(list(laws)),
        **{name: fingerprint(getattr(training, name)) for name in options},
    }


def _column_digest(column: Column | None) -> str:
    if not isinstance(column, Stream):
        return fingerprint(column)
    blocks = np.array_split(np.arange(len(column)), -(-len(column) // _ROWS_AT_ONCE))
    return fingerprint([fingerprint(column[rows]) for rows in blocks])
