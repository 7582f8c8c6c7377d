"""Which operators could have given the bags their labels at all."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from algebra import InputError, Unsatisfiable
from instantiations.mipll.data.bags import Bags
from instantiations.mipll.layer import bag_log_probs
from instantiations.mipll.operators import Operator


def feasible(operators: Mapping[str, Operator], given: Mapping[str, Bags], classes: int) -> dict[str, Operator]:
    """The operators that can produce a candidate of every bag. The keys of `given` begin messages."""
    faults: dict[str, str] = {}
    for name, sigma in operators.items():
        for kind, bags in given.items():
            if name not in faults and (fault := _impossible_bag(bags, name, sigma, classes)):
                faults[name] = kind + fault
    if len(faults) == len(operators):
        listed = "; ".join(faults.values())
        raise InputError(listed) if len(faults) == 1 else Unsatisfiable(f"no operator fits: {listed}")
    return {name: sigma for name, sigma in operators.items() if name not in faults}


def _impossible_bag(bags: Bags, name: str, operator: Operator, classes: int) -> str | None:
    uniform = np.broadcast_to(np.float32(1 / classes), (*bags.x.shape[:2], classes))
    impossible = bag_log_probs(uniform, bags, operator) == -np.inf
    if not impossible.any():
        return None
    row = int(impossible.argmax())
    labels = list(dict.fromkeys(bags.s[row].tolist()))
    wanted = f"the label {labels[0]!r}" if len(labels) == 1 else f"any of the candidates {labels}"
    return (
        f"{bags.place(row)}: the operator {name} cannot produce {wanted} from {bags.lengths[row]} labels "
        f"in 0..{classes - 1} ({impossible.sum()} of {len(bags)} bags are like this)"
    )
