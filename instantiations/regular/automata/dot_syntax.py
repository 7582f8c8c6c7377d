"""The syntax of DOT, through pydot. What a graph means as an automaton is left to `dot`."""

import contextlib
import html
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from algebra import InputError

Attributes = dict[str, str]  # The values are as the file spells them, with their quotes and escapes.

# Graphviz reads backslash sequences and HTML entities within quoted labels.
_BACKSLASHED = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
_PLAIN = {escaped: plain for plain, escaped in _BACKSLASHED.items()}
_UNWRITABLE = r"[\x00-\x1f\x7f\ud800-\udfff\ufeff\"\\]|&(?=#?\w+;)|(?<=-)>|(?<=_)_(?=start)|^\s|\s\Z|^\{"


class Edge(NamedTuple):
    source: str
    target: str
    label: str = ""  # as the file spells it


class Graph(NamedTuple):
    nodes: dict[str, Attributes]
    edges: list[Edge]
    comment: str


def parse(text: str) -> Graph:
    """The one digraph of a DOT text, with its subgraphs flattened and its defaults applied."""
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
    nodes: dict[str, Attributes] = {}
    edges = list(_edges(graphs[0], nodes, {"node": {}, "edge": {}}))
    return Graph(nodes, edges, plain(graphs[0].get_attributes().get("comment", "")))


def write(name: str, nodes: Iterable[tuple[str, Attributes]], edges: Iterable[Edge], comment: str) -> str:
    """DOT text with one statement on each line, which is what AALpy's reader needs."""
    import pydot

    # AALpy takes any line with the word `label` for a state.
    comment = escaped(comment, also="l(?=abel)").replace("&#34;", '\\"')
    graph = pydot.Dot(name, rankdir="LR", comment=quoted(comment))
    for node, attributes in nodes:
        graph.add_node(pydot.Node(node, **attributes))  # type: ignore[arg-type]
    for source, target, label in edges:
        graph.add_edge(pydot.Edge(source, target, label=label))
    return graph.to_string()


def escaped(text: str, also: str = "") -> str:
    """The text with an entity for each character that would not be read back, and for what the pattern `also` finds."""
    return re.sub(f"{_UNWRITABLE}|{also}" if also else _UNWRITABLE, lambda found: f"&#{ord(found[0])};", text)


def quoted(text: str) -> str:
    """An attribute's value, from text that is `escaped`."""
    return f'"{text}"'


def content(value: str) -> str:
    """An attribute's value without its quotes or angle brackets, and still escaped."""
    return value[1:-1] if value[:1] in ('"', "<") else value


def unescaped(text: str) -> str:
    """The text that `escaped` was given, or that Graphviz shows."""
    return re.sub(r"\\.|&#?\w+;", _character, text)


def plain(value: str) -> str:
    """The text that an attribute's value stands for."""
    return unescaped(content(value))


def _character(found: re.Match[str]) -> str:
    if number := re.fullmatch(r"&#([0-9]{1,5});", found[0]):  # `html` drops control characters
        return chr(int(number[1]))
    return _PLAIN.get(found[0]) or html.unescape(found[0][:40]) + found[0][40:]


def _edges(graph: Any, nodes: dict[str, Attributes], defaults: dict[str, Attributes]) -> Iterator[Edge]:
    """Each edge of a pydot graph. Nodes are entered in `nodes`, with the defaults in force where they first appear."""
    statements = [*graph.get_nodes(), *graph.get_edges(), *graph.get_subgraphs()]
    for statement in sorted(statements, key=lambda statement: statement.get_sequence()):
        attributes = {key: value for key, value in statement.get_attributes().items() if value is not None}
        if hasattr(statement, "get_subgraphs"):
            yield from _edges(statement, nodes, defaults)
        elif hasattr(statement, "get_source"):
            if not all(isinstance(end, str) for end in (statement.get_source(), statement.get_destination())):
                raise InputError("an edge joins a group of states in braces; write one edge for each transition")
            source, target = _node(statement.get_source()), _node(statement.get_destination())
            for name in (source, target):
                nodes.setdefault(name, dict(defaults["node"]))
            yield Edge(source, target, {**defaults["edge"], **attributes}.get("label", ""))
        elif (name := statement.get_name()) in defaults:
            defaults = {**defaults, name: {**defaults[name], **attributes}}
        elif name != "graph":
            nodes.setdefault(plain(name), dict(defaults["node"])).update(attributes)


def _node(end: str) -> str:
    """The node at one end of an edge, without a port such as the `:n` of `s0:n`."""
    name = re.match(r'"(\\.|[^"\\])*"|[^:]*', end, re.DOTALL)
    return plain(name[0] if name else end)
