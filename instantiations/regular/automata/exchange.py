"""Automata as DOT text and as networkx graphs."""

import contextlib
import html
import io
import json
import re
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from algebra import InputError
from instantiations.regular.automata.dfa import DFA
from instantiations.regular.automata.words import symbol_name

_START = "__start"
_ALPHABET = "alphabet: "  # a comment that keeps the symbols without a transition


def to_networkx(dfa: DFA) -> Any:
    import networkx

    graph = networkx.MultiDiGraph(start=0, alphabet=list(dfa.alphabet))
    graph.add_nodes_from((state, {"accepting": final}) for state, final in enumerate(dfa.accepting.tolist()))
    graph.add_edges_from((s, t, {"label": symbol}) for s, row in dfa.transitions.items() for symbol, t in row.items())
    return graph


def from_networkx(graph: Any) -> DFA:
    if not hasattr(graph, "is_directed") or not graph.is_directed() or "start" not in graph.graph:
        raise InputError("expected a directed networkx graph with the attribute `start`")
    accepting = [state for state, final in graph.nodes(data="accepting") if final]
    transitions = _transitions(graph.nodes, graph.edges(data="label"))
    return DFA(transitions, graph.graph["start"], accepting, graph.graph.get("alphabet", ()))


def to_dot(dfa: DFA) -> str:
    import pydot

    graph = pydot.Dot("dfa", rankdir="LR", comment=_quoted(_ALPHABET + json.dumps(dfa.alphabet)))
    graph.add_node(pydot.Node(f"{_START}0", shape="none", label='""'))
    for state, final in enumerate(dfa.accepting.tolist()):
        graph.add_node(pydot.Node(f"s{state}", shape="doublecircle" if final else "circle"))
    graph.add_edge(pydot.Edge(f"{_START}0", "s0"))
    for state, row in dfa.transitions.items():
        for symbol, target in row.items():
            graph.add_edge(pydot.Edge(f"s{state}", f"s{target}", label=_quoted(symbol)))
    return graph.to_string()


def from_dot(text: str) -> DFA:
    graph = _parsed(text)
    nodes: dict[str, dict[str, str]] = {}
    edges = list(_edges(graph, nodes, {"node": {}, "edge": {}}))
    starts = {target for source, target, _ in edges if source.startswith(_START)}
    edges = [edge for edge in edges if not edge[0].startswith(_START)]
    nodes = {name: look for name, look in nodes.items() if not name.startswith(_START)}
    accepting = [
        n
        for n, look in nodes.items()
        if look.get("shape", "").lower() == "doublecircle" or look.get("peripheries") == "2"
    ]
    comment, alphabet = _unquoted(graph.get_attributes().get("comment", "")), None
    if comment.startswith(_ALPHABET):
        with contextlib.suppress(ValueError, TypeError):  # anybody may write a comment
            alphabet = list(json.loads(comment.removeprefix(_ALPHABET)))
    if alphabet is None and not accepting:
        if edges and all("/" in (label or "") for _, _, label in edges):
            raise InputError(f"this is a Mealy machine, not a DFA: labels such as {edges[0][2]!r} carry an output")
        if nodes and all("|" in look.get("label", "") for look in nodes.values()):
            raise InputError("this is a Moore machine, not a DFA: its states carry outputs")
    if alphabet is None:
        _check_single(edges)
    if len(starts) != 1:
        raise InputError(f"the graph marks {len(starts)} start states; mark one with an edge `{_START}0 -> state`")
    return DFA(_transitions(nodes, edges), starts.pop(), accepting, alphabet or ())


def _parsed(text: str) -> Any:
    import pydot

    with contextlib.redirect_stdout(io.StringIO()) as complaint:  # pydot prints its syntax errors
        try:
            graphs = pydot.graph_from_dot_data(text)
        except RecursionError:
            raise InputError("the DOT text is nested too deeply") from None
    if not graphs:
        raise InputError("this is not valid DOT: " + complaint.getvalue().strip().rpartition("\n")[2])
    if len(graphs) > 1 or graphs[0].get_type() != "digraph":
        raise InputError("the DOT text must hold exactly one digraph")
    return graphs[0]


def _edges(
    graph: Any, nodes: dict[str, dict[str, str]], defaults: dict[str, dict[str, str]]
) -> Iterator[tuple[str, str, str | None]]:
    """Each edge with its label. Nodes are entered in `nodes`, with the defaults in force where they first appear."""
    statements = [*graph.get_nodes(), *graph.get_edges(), *graph.get_subgraphs()]
    for statement in sorted(statements, key=lambda statement: statement.get_sequence()):
        look = {key: _unquoted(value) for key, value in statement.get_attributes().items() if value is not None}
        if hasattr(statement, "get_subgraphs"):
            yield from _edges(statement, nodes, defaults)
        elif hasattr(statement, "get_source"):
            if not all(isinstance(end, str) for end in (statement.get_source(), statement.get_destination())):
                raise InputError("an edge joins a group of states in braces; write one edge for each transition")
            source, target = _node(statement.get_source()), _node(statement.get_destination())
            for name in (source, target):
                nodes.setdefault(name, dict(defaults["node"]))
            yield source, target, {**defaults["edge"], **look}.get("label")
        elif (name := statement.get_name()) in defaults:
            defaults = {**defaults, name: {**defaults[name], **look}}
        elif name != "graph":
            nodes.setdefault(_unquoted(name), dict(defaults["node"])).update(look)


def _node(end: str) -> str:
    """The state at one end of an edge, without a port such as the `:n` of `s0:n`."""
    name = re.match(r'"(\\.|[^"\\])*"|[^:]*', end, re.DOTALL)
    return _unquoted(name[0] if name else end)


def _check_single(edges: list[tuple[str, str, str | None]]) -> None:
    """Drawings often put several symbols on one arrow, but a symbol may have a comma too."""
    labels = {label for _, _, label in edges}
    for source, target, label in edges:
        parts = re.split(r"\s*[,\n]\s*", label or "")
        if len(parts) > 1 and labels.intersection(filter(None, parts)):
            raise InputError(
                f"the label {label!r} of {source} -> {target} seems to list several symbols; write one edge for each"
            )


def _transitions(states: Iterable[Hashable], edges: Iterable[tuple[Any, Any, Any]]) -> dict[Any, dict[str, Any]]:
    transitions: dict[Any, dict[str, Any]] = {state: {} for state in states}
    for source, target, label in edges:
        if label is None or label == "":
            raise InputError(f"the edge {source} -> {target} has no label")
        if transitions[source].setdefault(symbol_name(label), target) != target:
            raise InputError(f"the automaton is not deterministic: {source} has two transitions on {label!r}")
    return transitions


# Graphviz reads backslash sequences and HTML entities within quoted labels.
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "&": "&amp;"}
_UNESCAPES = {escaped: plain for plain, escaped in _ESCAPES.items()}
_UNWRITABLE = re.compile("[\\x00-\\x1f\\x7f\\ud800-\\udfff\\ufeff]")


def _quoted(text: str) -> str:
    escaped = "".join(_ESCAPES.get(character, character) for character in text)
    return '"' + _UNWRITABLE.sub(lambda found: f"&#{ord(found[0])};", escaped) + '"'


def _unquoted(text: str) -> str:
    if re.fullmatch(r"<[^<>]*>", text):  # an HTML label without tags
        return html.unescape(text[1:-1])
    return re.sub(r"\\.|&#?\w+;", _unescaped, text[1:-1]) if text.startswith('"') else text


def _unescaped(found: re.Match[str]) -> str:
    if number := re.fullmatch(r"&#([0-9]{1,5});", found[0]):  # `html` drops control characters
        return chr(int(number[1]))
    return _UNESCAPES.get(found[0]) or html.unescape(found[0][:40]) + found[0][40:]
