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
from algebra.fit.checkpoints import Checkpoints
from algebra.fit.problem import Problem
from algebra.runtime.progress import progress_bar

if TYPE_CHECKING:
    from algebra.families.table.search import Search

MAX_WORK = 1 << 31  # without a budget; a unit is about one look at an entry
_OPEN_WORK = 1 << 28  # to tell the open entries, unless the optimum took more


class Impossible(Exception):
    """No table meets the circuit's requirements."""


def cheapest(problem: Problem, circuit: Circuit, costs: Costs, share: float = 1) -> Outcome:
    """Without a budget, the search gets this `share` of the work that is allowed."""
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
            entries = distinct(np.concatenate([own for own, _ in tallies]))[0]
            rows = np.zeros((len(entries), width))
            for own, more in tallies:
                rows[np.searchsorted(entries, own)] += more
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
    from algebra.families.table.network import Network
    from algebra.families.table.open_entries import OpenEntries
    from algebra.families.table.search import Clock
    from algebra.families.table.turns import Turns

    network = Network(circuit, costs.nodes, problem.seed)
    if not network.possible:
        raise Impossible
    clock = Clock(network, problem.deadline, network.work + work if problem.deadline == math.inf else math.inf)
    problem = network.placed_in(problem)
    turns = Turns(clock, costs, problem.seed, Checkpoints(problem))
    with progress_bar("searching tables", 0, problem.progress) as advance:
        if lost := turns.run(ceiling, advance):
            raise Impossible if lost.at.ceiling == math.inf else Unsatisfiable("no table matches the best total so far")
    searches = turns.searches
    if not (proved := all(search.at.done for search in searches)):
        outcome.give_up()
    tied = [_optima(search, circuit, outcome) for search in searches]
    clock.work = network.work + max(network.work, _OPEN_WORK)
    open_entries = OpenEntries(Checkpoints(problem.within("open")) if proved else None)
    for search, (optima, complete) in zip(searches, tied, strict=True):
        varies = np.ptp(optima, axis=0) > 0
        if not complete and search.codes is not None:
            more, complete = open_entries.find(search)
            varies |= more
        else:
            open_entries.add(varies)
        outcome.open_complete &= complete
        outcome.settle(network.entry_of[search.part.entries], optima, varies)


def _optima(search: Search, circuit: Circuit, outcome: Outcome) -> tuple[list[np.ndarray], bool]:
    """The part's optima, as far as they are wanted, and whether those are all."""
    if search.codes is None and (circuit.forbidden or circuit.undefined):
        raise LimitError("the search ended before it met a table that is lawful and defined; give it more `seconds`")
    if search.codes is None:
        return [search.network.read(search.part.entries)], False
    if outcome.most_ties == 1:
        return [search.codes], False
    optima, complete = search.optima(outcome.most_ties + 1)
    outcome.ties_complete &= complete
    return optima, complete
