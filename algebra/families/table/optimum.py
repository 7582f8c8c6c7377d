"""The tables of least cost, by branch and bound on each independent part of the circuit."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from algebra.arrays.codes import distinct
from algebra.errors import LimitError, Unsatisfiable
from algebra.families.table.circuit import Circuit
from algebra.families.table.costs import Costs
from algebra.families.table.outcome import Outcome
from algebra.fit.checkpoints import drive
from algebra.fit.problem import Problem
from algebra.runtime.progress import progress_bar

if TYPE_CHECKING:
    from algebra.families.table.search import PartSearch

MAX_WORK = 1 << 31  # without a budget; a unit is about one look at an entry
_OPEN_WORK = 1 << 28  # to tell the open entries, unless the optimum took more


class Impossible(Exception):
    """No table meets the circuit's requirements."""


def cheapest(problem: Problem, circuit: Circuit, costs: Costs, share: float = 1) -> Outcome:
    """Find the cheapest tables. Without a budget, the search gets this `share` of the work that is allowed."""
    outcome = Outcome(circuit.entries, problem.ties)
    spent = costs.offset + _settle_tallies(circuit, costs, outcome)
    if (0, 0) in circuit.forbidden:
        raise Impossible
    if len(circuit.nodes) > 1:
        _search(problem, circuit, costs, outcome, costs.ceiling - spent, share * MAX_WORK)
    if not circuit.exact:
        outcome.give_up()
    return outcome


def _settle_tallies(circuit: Circuit, costs: Costs, outcome: Outcome) -> float:
    """An entry that no node stands for takes its cheapest result. The others' tallies become costs of their nodes."""
    by_width, spent = defaultdict(list), 0.0
    for tally in costs.tallies:
        by_width[tally[1].shape[1]].append(tally)
    for width, tallies in by_width.items():
        entries, rows = tallies[0]
        if len(tallies) > 1:
            entries = distinct(np.concatenate([read for read, _ in tallies]))[0]
            rows = np.zeros((len(entries), width))
            for read, more in tallies:
                rows[np.searchsorted(entries, read)] += more
        linked = np.isin(entries, list(circuit.entry_nodes))
        for entry, row in zip(entries[linked].tolist(), rows[linked], strict=True):
            node = circuit.entry_nodes[entry]
            costs.nodes[node] = row + costs.nodes.get(node, 0)
        entries, rows = entries[~linked], rows[~linked]
        given = circuit.entries.given[entries, None]
        rows[(given >= 0) & (given != np.arange(width))] = math.inf
        least = rows.min(axis=1, keepdims=True)
        outcome.settle_each(entries, rows <= least + costs.margin(least))
        spent += float(least.sum())
    return spent


def _search(problem: Problem, circuit: Circuit, costs: Costs, outcome: Outcome, ceiling: float, work: float) -> None:
    from algebra.families.table.network import Network  # these load numba, which a vote on each entry does not need
    from algebra.families.table.open_entries import open_entries
    from algebra.families.table.search import Allowance, NetworkSearch

    network = Network(circuit, costs.nodes, problem.seed)
    if not network.possible:
        raise Impossible
    allowance = Allowance(network, problem.budget, math.inf if problem.budget.limited else network.work + work)
    with progress_bar("searching tables", 0, problem.progress) as advance:
        search = NetworkSearch(allowance, costs, ceiling, problem.seed, advance)
        if not drive(network.placed_in(problem), search, stop=allowance.over):
            outcome.give_up()
    if search.impossible:
        raise Impossible if ceiling == math.inf else Unsatisfiable("no table matches the best total so far")
    tied = [_optima(part, circuit, outcome) for part in search.parts]
    allowance.work = network.work + max(network.work, _OPEN_WORK)
    for part, (optima, complete) in zip(search.parts, tied, strict=True):
        varies = np.ptp(optima, axis=0) > 0
        if not complete:
            more, complete = open_entries(part)
            varies |= more
        outcome.open_complete &= complete
        outcome.settle(network.entry_of[part.part.entries], optima, varies)


def _optima(search: PartSearch, circuit: Circuit, outcome: Outcome) -> tuple[list[np.ndarray], bool]:
    """The part's optima, as far as they are wanted, and whether those are all."""
    if search.codes is None:
        search.settle_for_any()
    if search.codes is None and (circuit.forbidden or circuit.undefined):
        raise LimitError("the search ended before it met a table that is lawful and defined; give it more `seconds`")
    if search.codes is None:
        return [search.network.read(search.part.entries)], False
    if outcome.most_ties == 1:
        return [search.codes], False
    optima, complete = search.optima(outcome.most_ties + 1)
    outcome.ties_complete &= complete
    return optima, complete
