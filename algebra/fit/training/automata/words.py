"""Labelled words over instances, as arrays. States, symbols and outputs are positions in their sorts."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from algebra.typing import BoolArray, IntArray


@dataclass(frozen=True)
class Words:
    """What an automaton and its classifier are to fit. Instances are numbered from 0.

    Attributes:
        letters: `[words, longest]`: the instances of each word at the end of its row, and -1 before them.
        first: `[words]`: the state in which each begins. With `begins_with_symbol`, the instance whose symbol that is.
        wanted: `[words, outputs]`: whether each output of the last state meets the example.
        labelled: `[labelled]`: the instances that have an example to themselves.
        labels: `[labelled, symbols]`: whether each symbol meets that example.
        allowed_steps: `[states, symbols, states]`: the transitions that given entries do not rule out.
        allowed_outputs: `[states, outputs]`: likewise. If the state is itself the output, this is the identity.
    """

    letters: IntArray
    first: IntArray
    wanted: BoolArray
    labelled: IntArray
    labels: BoolArray
    allowed_steps: BoolArray
    allowed_outputs: BoolArray
    begins_with_symbol: bool = False

    def __len__(self) -> int:
        return len(self.letters)

    @property
    def lengths(self) -> IntArray:
        return (self.letters >= 0).sum(axis=1)

    def longest_first(self, rows: IntArray) -> Words:
        """Some of the words, in such an order that those that have begun at any position are the first few."""
        lengths = (self.letters[rows] >= 0).sum(axis=1)
        rows, padding = rows[np.argsort(-lengths, kind="stable")], self.letters.shape[1] - lengths.max()
        return dataclasses.replace(
            self, letters=self.letters[rows, padding:], first=self.first[rows], wanted=self.wanted[rows]
        )

    def with_labelled(self, rows: IntArray) -> Words:
        """The same words, with some of the labelled instances."""
        return dataclasses.replace(self, labelled=self.labelled[rows], labels=self.labels[rows])
