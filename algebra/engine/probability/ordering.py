"""The order of elimination: when to compute each node, so that few values are alive together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from algebra.engine.probability.nodes import Input, Node, Observed, Required, graph
from algebra.engine.probability.rewrite import Ranks, Structure, rewrite


def best_schedule(structure: Structure) -> tuple[list[Node], list[Node]]:
    """Rewritten roots and a schedule of their nodes: the narrowest of a few."""
    options = [(roots, _schedule(roots)) for roots in (rewrite(structure, ranks) for ranks in _rankings(structure))]
    return options[0] if len(options) == 1 else min(options, key=lambda option: _cost(option[1]))


def users_of(nodes: Sequence[Node]) -> dict[Node, dict[Node, None]]:
    users: dict[Node, dict[Node, None]] = defaultdict(dict)
    for node in nodes:
        for arg in node.args:
            users[arg][node] = None
    return users


def _rankings(structure: Structure) -> Iterator[Ranks]:
    """As written; then, if subterms are shared, breadth first (for bands and grids) and depth first (for trees)."""
    yield None
    if not structure.shares:
        return
    import networkx as nx

    links = nx.Graph()
    links.add_nodes_from(range(len(structure.order)))
    number = {node: position for position, node in enumerate(structure.order)}
    # A sum may take its parts in any order, so it ties none of them together.
    links.add_edges_from((number[n], number[a]) for n in structure.order if n not in structure.forms for a in n.args)
    for walk in (nx.utils.cuthill_mckee_ordering(links), nx.dfs_preorder_nodes(links)):
        yield {structure.order[position]: rank for rank, position in enumerate(walk)}


def _is_leaf(node: Node) -> bool:
    return isinstance(node, Input) and not node.args


def _schedule(roots: Sequence[Node]) -> list[Node]:
    """Depth first, except that a node which leaves no more values alive than before is taken as soon as it can be."""
    nodes = graph(roots)
    waiting = users_of(nodes)
    done: dict[Node, None] = {}

    def pays(node: Node) -> bool:
        args = set(node.args)
        if not all(arg in done or _is_leaf(arg) for arg in args):
            return False
        ended = sum(arg in done and len(waiting[arg]) == 1 for arg in args)
        begun = sum(arg not in done and len(waiting[arg]) > 1 for arg in args)
        return isinstance(node, Observed | Required) or ended > begun

    for due in nodes:
        stack = [] if _is_leaf(due) else [due]
        while stack:
            node = stack.pop()
            if node in done or (node is not due and not pays(node)):
                continue
            for arg in dict.fromkeys(node.args):
                fresh = arg not in done
                done[arg] = None
                del waiting[arg][node]
                if fresh or len(waiting[arg]) == 1:
                    stack.extend(waiting[arg])
            done[node] = None
            stack.extend(waiting[node])
    return list(dict.fromkeys([*done, *roots]))


def _cost(schedule: Sequence[Node]) -> int:
    """Roughly the entries of all joint distributions, if each node had four values."""
    waiting = users_of(schedule)
    together: dict[Node, set[Node]] = {}
    cost = 0
    for node in schedule:
        joint = {node}.union(*(together[arg] for arg in node.args))
        cost += 4 ** len(joint)
        for arg in set(node.args):
            del waiting[arg][node]
        joint = {member for member in joint if waiting[member]}
        together.update(dict.fromkeys(joint, joint))
    return cost
