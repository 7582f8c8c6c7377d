"""The forms in which `Lifted` takes logits, and the way from them to one row of numbers for each example."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from algebra.arrays.codes import distinct_rows
from algebra.arrays.columns import is_tensor, to_numpy
from algebra.errors import InputError, brief
from algebra.syntax.sorts import Bool, Seq
from algebra.syntax.terms import Var

if TYPE_CHECKING:
    import torch

    Logits = torch.Tensor | Sequence[torch.Tensor] | Mapping[Var, Any]
    Lengths = Sequence[int] | np.ndarray | torch.Tensor | Mapping[Var, Sequence[int] | np.ndarray | torch.Tensor] | None


class Slot(NamedTuple):
    """The logits of one variable are `[B, *axes, values]`, and the first axis is None if its length is open."""

    variable: Var
    axes: tuple[int | None, ...]
    values: int
    boolean: bool

    @classmethod
    def of(cls, variable: Var) -> Slot:
        sort, axes = variable.sort, list[int | None]()
        while isinstance(sort, Seq):
            axes.append(sort.length)
            sort = sort.element
        if None in axes[1:]:
            raise InputError(f"{variable} has sort {variable.sort}, but only its outermost length may be left open")
        return cls(variable, tuple(axes), len(sort.carrier), sort == Bool)

    @property
    def is_open(self) -> bool:
        return None in self.axes

    @property
    def block(self) -> int:
        """Its number of elements, or the number for each unit of an open length."""
        return math.prod(length for length in self.axes if length is not None)


class Group(NamedTuple):
    """The examples of a batch whose sequences have the same lengths."""

    lengths: tuple[int, ...]  # of the variables whose length is open
    rows: np.ndarray
    elements: np.ndarray  # which of the padded elements they have
    columns: np.ndarray  # and which of the padded logits


class Arranged:
    """A batch of logits, checked against the variables.

    Attributes:
        logits: `[B, W]`, the logits of all elements end to end, with two for each Boolean and with any padding.
        padded: The length of the logits of each variable whose length is open.
        elements: The number of elements, with the padding.
        shape: That of one example's positions: flat, unless the logits of a lone nested sequence were not.
    """

    def __init__(self, slots: Sequence[Slot], given: Logits, lengths: Lengths = None) -> None:
        import torch

        self._slots, self._given = slots, given
        self._single: list[bool] = []  # for each tensor, whether it has one logit for a Boolean
        opened = [slot.variable for slot in slots if slot.is_open]
        self._lengths = dict(lengths) if isinstance(lengths, Mapping) else {}
        if lengths is not None and (not opened or not set(self._lengths) <= set(opened)):
            raise InputError("`lengths` is only for variables of a sort such as Seq(Digit), whose length is open")
        if lengths is not None and not isinstance(lengths, Mapping):
            self._lengths = dict.fromkeys(opened, lengths)
        if isinstance(given, torch.Tensor):
            self._parts, self._tensors = [given], [given]
            self.logits, self._counts = self._all_in_one(given)
        else:
            self._parts = self._listed(given)
            self._tensors = [self._padded(slot, part) for slot, part in zip(slots, self._parts, strict=True)]
            flats, self._counts = zip(*map(self._one_variable, slots, self._tensors), strict=True)
            self.logits = flats[0] if len(flats) == 1 else torch.cat(flats, dim=1)
        self.padded = tuple(n // max(s.block, 1) for s, n in zip(slots, self._counts, strict=True) if s.is_open)
        self.elements = sum(self._counts)
        self.shape: tuple[int, ...] = (self.elements,)
        nested = len(slots) == 1 and len(slots[0].axes) > 1
        if nested and self._tensors[0].shape[1 : len(slots[0].axes) + 1].numel() == self.elements:
            self.shape = (*self.padded, *(length for length in slots[0].axes if length is not None))

    def groups(self) -> list[Group]:
        """The examples by their lengths."""
        opened = [slot.variable for slot in self._slots if slot.is_open]
        columns = [self._checked_lengths(variable, most) for variable, most in zip(opened, self.padded, strict=True)]
        sample, group_of = distinct_rows(columns, len(self.logits))
        values = np.repeat([slot.values for slot in self._slots], self._counts)
        groups = []
        for number, found in enumerate([tuple(int(c[row]) for c in columns) for row in sample] or [self.padded]):
            lengths = dict(zip(opened, found, strict=True))
            counts = zip(self._slots, self._counts, strict=True)
            used = np.concatenate([np.arange(n) < slot.block * lengths.get(slot.variable, 1) for slot, n in counts])
            rows = np.flatnonzero(group_of == number)
            groups.append(Group(found, rows, np.flatnonzero(used), np.flatnonzero(used.repeat(values))))
        return groups

    def like_given(self, flat: torch.Tensor) -> Logits:
        """Numbers `[B, W]` in the form that the logits had. Where a Boolean had one logit, it keeps that of True."""
        widths = [
            t.shape[1:].numel() * (2 if single else 1) for t, single in zip(self._tensors, self._single, strict=True)
        ]
        results: list[Any] = []
        for number, numbers in enumerate(flat.split(widths, dim=1)):
            part, shape = self._parts[number], self._tensors[number].shape
            numbers = (numbers[:, 1::2] if self._single[number] else numbers).reshape(shape)
            results.append(
                numbers if is_tensor(part) else [n[: len(row)] for n, row in zip(numbers, part, strict=True)]
            )
        if isinstance(self._given, Mapping):
            return {slot.variable: result for slot, result in zip(self._slots, results, strict=True)}
        return results[0] if self._parts[0] is self._given else results

    def _all_in_one(self, tensor: torch.Tensor) -> tuple[torch.Tensor, Sequence[int]]:
        """One tensor `[B, elements, values]` for all variables, or in its own shape for a lone sequence."""
        slots = self._slots
        opened = [slot for slot in slots if slot.is_open]
        if len({slot.values for slot in slots}) > 1 or len(opened) > 1:
            raise InputError(
                "the logits must be a list or a dict with a tensor for each variable, as their sorts differ"
            )
        fixed, boolean = sum(slot.block for slot in slots if not slot.is_open), all(slot.boolean for slot in slots)
        forms = [(None if opened else fixed,), *([slots[0].axes] if len(slots) == 1 and slots[0].axes else [])]
        flat = self._flattened(tensor, forms, slots[0].values, boolean, "the logits")
        rest = flat.shape[1] // slots[0].values - fixed
        if opened and (rest < 0 or rest % max(opened[0].block, 1)):
            raise InputError(f"the logits have {rest + fixed} elements, which no length of {opened[0].variable} gives")
        return flat, [rest if slot.is_open else slot.block for slot in slots]

    def _one_variable(self, slot: Slot, tensor: torch.Tensor) -> tuple[torch.Tensor, int]:
        flat = self._flattened(tensor, [slot.axes], slot.values, slot.boolean, f"the logits of {slot.variable}")
        if len(flat) != len(self._tensors[0]):
            raise InputError(f"the logits of {slot.variable} have {len(flat)} rows, not {len(self._tensors[0])}")
        return flat, flat.shape[1] // slot.values

    def _flattened(
        self, tensor: torch.Tensor, forms: Sequence[tuple[int | None, ...]], values: int, boolean: bool, name: str
    ) -> torch.Tensor:
        endings = [(values,), (), (1,)] if boolean else [(values,)]
        if is_tensor(tensor) and tensor.is_floating_point() and tensor.ndim:
            for ending in endings:
                if any(_matches(tensor.shape[1:], (*axes, *ending)) for axes in forms):
                    self._single.append(ending != (values,))
                    return (two_logits(tensor) if self._single[-1] else tensor).flatten(1)
        wanted = ", ".join(["B", *("length" if n is None else str(n) for n in forms[-1]), str(values)])
        found = f"{tensor.dtype} {list(tensor.shape)}" if is_tensor(tensor) else brief(tensor)
        raise InputError(f"{name} must be a float tensor [{wanted}], not {found}")

    def _listed(self, given: Any) -> list[Any]:
        slots = self._slots
        if isinstance(given, Mapping):
            return [given.get(slot.variable) for slot in slots]
        if not isinstance(given, list | tuple):
            raise InputError(f"the logits must be a torch tensor, or a list or dict of them, not {brief(given)}")
        lone = len(slots) == 1 and slots[0].is_open
        if lone and (len(given) != 1 or getattr(given[0], "ndim", math.inf) <= len(slots[0].axes) + 1):
            return [given]  # a tensor for each example
        if len(given) != len(slots):
            raise InputError(f"there are {len(slots)} variables but {len(given)} tensors of logits")
        return list(given)

    def _padded(self, slot: Slot, part: Any) -> Any:
        """A list with a tensor for each example, as one tensor and its lengths."""
        from torch.nn.utils.rnn import pad_sequence

        if not slot.is_open or not isinstance(part, list | tuple) or not part:
            return part
        for row, tensor in enumerate(part):
            if not is_tensor(tensor) or not tensor.ndim or tensor.shape[1:] != part[0].shape[1:]:
                raise InputError(f"row {row}: the logits of {slot.variable} must be a tensor [length, {slot.values}]")
        self._lengths.setdefault(slot.variable, [len(tensor) for tensor in part])
        return pad_sequence(list(part), batch_first=True)

    def _checked_lengths(self, variable: Var, most: int) -> np.ndarray:
        rows = len(self.logits)
        lengths = np.asarray(to_numpy(self._lengths.get(variable, np.full(rows, most))))
        if lengths.shape != (rows,) or (rows and lengths.dtype.kind not in "iu"):
            raise InputError(f"the lengths of {variable} must be {rows} whole numbers, not {brief(lengths.tolist())}")
        wrong = np.flatnonzero((lengths < 0) | (lengths > most))
        if len(wrong):
            raise InputError(
                f"row {wrong[0]}: {variable} cannot have length {lengths[wrong[0]]}; its logits have {most}"
            )
        return lengths.astype(np.int64)


def two_logits(single: torch.Tensor) -> torch.Tensor:
    """The logits of False and True on a new last axis, from one logit for each Boolean. It may be infinite."""
    import torch

    signs = torch.tensor([-1.0, 1.0], dtype=torch.promote_types(single.dtype, torch.float32), device=single.device)
    return torch.nn.functional.logsigmoid(single[..., None] * signs)


def _matches(shape: Sequence[int], wanted: Sequence[int | None]) -> bool:
    return len(shape) == len(wanted) and all(n in (None, found) for found, n in zip(shape, wanted, strict=True))
