"""DFAs, Mealy machines and Moore machines in DOT, as AALpy, LearnLib and FlexFringe write them."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from algebra import InputError
from instantiations.regular.automata import dot_syntax
from instantiations.regular.automata.dot_syntax import (
    Attributes,
    Edge,
    Graph,
    content,
    escaped,
    plain,
    quoted,
    unescaped,
)
from instantiations.regular.automata.words import State
from instantiations.regular.plots import Diagram

NAMES = {"dfa": "a DFA", "mealy": "a Mealy machine", "moore": "a Moore machine"}
DIALECTS = ("aalpy", "learnlib")

T = TypeVar("T")

_START = "__start"
_PICTURE = "probabilistic"
_COMMENT = re.compile(r"(dfa|mealy|moore)?\s*(?:alphabet: (.*))?", re.DOTALL)  # It keeps the unused symbols too.
_LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_OTHER_MACHINES = {
    "a pushdown automaton": re.compile(r"/\s*(push|pop)\(|/\s*\(\s*'"),
    "a probabilistic automaton": re.compile(r"(^|:\s*)[01]\.\d+(e-\d+)?\s*$"),
}
_SEPARATOR = re.compile(r"\s*[,\n]\s*")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}|<[^<>]*>")
_EMPTY_WORD = re.compile("[εϵλ]|epsilon")
_FINAL_COUNTS = re.compile(r"\bfin:((\s*[^\s:,]+:\d+\s*,?)*)")  # FlexFringe: how many words of each label end here


class Parts(NamedTuple):
    """An automaton as its constructor takes it."""

    kind: str
    transitions: dict[str, dict[str, Any]]  # to a state, or in a Mealy machine to an output and a state
    start: str
    marks: Any  # the accepting states of a DFA, or the outputs of a Moore machine
    alphabet: Sequence[str]


def read(text: str, kind: str | None = None) -> Parts:
    """The automaton in a DOT text. One that is not clearly of the given kind, or of some kind, is refused."""
    graph, starts = _without_start_markers(dot_syntax.parse(text))
    if graph.comment == _PICTURE:
        raise InputError("this is a picture of a probabilistic automaton, which cannot be read; use its model file")
    declared, alphabet = _declared(graph.comment)
    clear = declared or _kind_of(graph, kind)
    found = clear or kind or "dfa"
    if kind not in (None, found):
        raise InputError(f"this is {NAMES[found]}, not {NAMES[kind or found]}")
    if len(starts) != 1:
        raise InputError(f"the graph marks {len(starts)} start states; mark one with an edge `{_START}0 -> state`")
    marks: Any = None
    if found == "mealy":
        steps: Iterable[tuple[str, str, object]] = _mealy_steps(graph.edges)
    else:
        spelled = _first_line if _has_final_counts(graph) else plain
        steps = [(source, spelled(label), target) for source, target, label in graph.edges]
        if alphabet is None:
            _check_single(steps, declared, found)
        if declared is None:
            _check_no_empty_word(steps, found)
        marks = _accepting(graph) if found == "dfa" else _state_outputs(graph)
    transitions = nested(graph.nodes, steps)
    if not clear:
        raise InputError(
            "no state is marked as accepting, and there are no outputs; give accepting states `shape=doublecircle`, "
            "label edges `input/output` or states `name|output`, or add the line `comment=dfa` if no state accepts"
        )
    return Parts(found, transitions, starts.pop(), marks, alphabet or ())


def write_dfa(alphabet: Sequence[str], accepting: Sequence[bool], edges: Iterable[tuple[int, str, int]]) -> str:
    shapes = ["doublecircle" if accepts else "circle" for accepts in accepting]
    nodes = [{"label": quoted(f"s{state}"), "shape": shape} for state, shape in enumerate(shapes)]
    return _written("dfa", alphabet, nodes, [(source, escaped(symbol), target) for source, symbol, target in edges])


def write_mealy(
    alphabet: Sequence[str], states: int, edges: Iterable[tuple[int, str, str | None, int]], dialect: str
) -> str:
    # LearnLib splits a label at every slash and trims the parts. AALpy splits at the first, and trims nothing.
    slash, in_output = (" / ", "/") if _is_learnlib(dialect) else ("/", "")
    labelled = [
        (source, escaped(symbol, "/") + slash + escaped(output or "", in_output), target)
        for source, symbol, output, target in edges
    ]
    nodes = [{"label": quoted(f"s{state}"), "shape": "circle"} for state in range(states)]
    return _written("mealy", alphabet, nodes, labelled)


def write_moore(
    alphabet: Sequence[str], outputs: Sequence[str | None], edges: Iterable[tuple[int, str, int]], dialect: str
) -> str:
    between, shape, signs = (" / ", "circle", "[/|{}]") if _is_learnlib(dialect) else ("|", "record", "[|{}<>]")
    labels = [f"s{state}{between}{escaped(output or '', signs)}" for state, output in enumerate(outputs)]
    nodes = [{"label": quoted(label), "shape": shape} for label in labels]
    return _written("moore", alphabet, nodes, [(source, escaped(symbol), target) for source, symbol, target in edges])


def write_diagram(diagram: Diagram) -> str:
    """A picture's graph. Its comment keeps it from being read as a DFA."""
    nodes = [(f"{_START}0", {"label": quoted(""), "shape": "none"})]
    for state, (ringed, caption) in enumerate(zip(diagram.ringed, diagram.captions or (), strict=True)):
        label = quoted(escaped(f"s{state} {caption}".strip()))
        nodes.append((f"s{state}", {"label": label, "shape": "doublecircle" if ringed else "circle"}))
    edges = [Edge(f"s{source}", f"s{target}", quoted(escaped(label))) for source, label, target in diagram.edges]
    edges += [Edge(f"{_START}0", f"s{state}", quoted("")) for state in diagram.starts]
    return dot_syntax.write("probabilistic", nodes, edges, _PICTURE)


def nested(states: Iterable[State], steps: Iterable[tuple[State, str | None, T]]) -> dict[State, dict[str, T]]:
    """For each state and symbol, what follows. The steps are triples of those three."""
    transitions: dict[State, dict[str, T]] = {state: {} for state in states}
    for source, symbol, following in steps:
        if symbol is None or symbol == "":
            raise InputError(f"an edge from {source} has no label")
        if transitions[source].setdefault(symbol, following) != following:
            raise InputError(f"the automaton is not deterministic: {source} has two transitions on {symbol!r}")
    return transitions


def _is_learnlib(dialect: str) -> bool:
    if dialect not in DIALECTS:
        raise InputError(f"the dialect is one of {', '.join(DIALECTS)}, not {dialect!r}")
    return dialect == "learnlib"


def _written(kind: str, alphabet: Sequence[str], nodes: list[Attributes], edges: list[tuple[int, str, int]]) -> str:
    named = [(f"s{state}", attributes) for state, attributes in enumerate(nodes)]
    arrows = [Edge(f"s{source}", f"s{target}", quoted(label)) for source, label, target in edges]
    named.append((f"{_START}0", {"label": quoted(""), "shape": "none"}))
    arrows.append(Edge(f"{_START}0", "s0", quoted("")))
    return dot_syntax.write(kind, named, arrows, f"{kind} alphabet: {json.dumps(list(alphabet))}")


def _declared(comment: str) -> tuple[str | None, list[str] | None]:
    """The kind and the alphabet, as far as the graph's comment states them."""
    if not (found := _COMMENT.fullmatch(comment)):
        return None, None
    with contextlib.suppress(ValueError, TypeError, RecursionError):  # anybody may write a comment
        alphabet = list(json.loads(found[2]))
        return found[1] or "dfa", alphabet
    return found[1], None


def _without_start_markers(graph: Graph) -> tuple[Graph, set[str]]:
    """The graph of the states alone, and the states that a marker points to."""
    entered = {edge.target for edge in graph.edges} | {edge.source for edge in graph.edges if plain(edge.label)}

    def is_marker(name: str, attributes: Attributes) -> bool:
        hidden = plain(attributes.get("shape", "")) in ("none", "point", "plaintext", "plain")
        hidden |= "invis" in attributes.get("style", "")
        return name.startswith(_START) or (name not in entered and (hidden or name == "I"))  # FlexFringe's is `I`

    markers = {name for name, attributes in graph.nodes.items() if is_marker(name, attributes)}
    nodes = {name: attributes for name, attributes in graph.nodes.items() if name not in markers}
    edges = [edge for edge in graph.edges if edge.source not in markers]
    if any(edge.target in markers for edge in graph.edges):
        raise InputError("an edge leads into the marker of the start")
    return Graph(nodes, edges, graph.comment), {edge.target for edge in graph.edges if edge.source in markers}


def _kind_of(graph: Graph, expected: str | None) -> str | None:
    """The kind whose marks the graph has: accepting states, outputs on all edges, or outputs in all states."""
    labels = [plain(edge.label) for edge in graph.edges]
    accepts = _has_final_counts(graph) or bool(_accepting(graph))
    for name, pattern in _OTHER_MACHINES.items():
        marked = [label for label in labels if pattern.search(label)]
        if marked and (name == "a pushdown automaton" or (len(marked) == len(labels) and not accepts)):
            raise InputError(f"this seems to be {name}, by the label {marked[0]!r}; it cannot be read")
    signs = {
        "dfa": accepts,
        "mealy": bool(labels) and all("/" in label for label in labels),
        "moore": bool(graph.nodes) and all(_state_output(node) is not None for node in graph.nodes.values()),
    }
    kinds = [kind for kind, found in signs.items() if found]
    if len(kinds) == 1:
        return kinds[0]
    if expected in kinds and expected != "dfa":
        return expected
    if kinds:
        either, remedy = " or ".join(NAMES[kind] for kind in kinds), " or ".join(f"`comment={k}`" for k in kinds)
        raise InputError(f"the graph could be {either}; say which with the line {remedy}")
    return None


def _has_final_counts(graph: Graph) -> bool:
    return any(_FINAL_COUNTS.search(plain(node.get("label", ""))) for node in graph.nodes.values())


def _accepting(graph: Graph) -> list[str]:
    return [name for name, attributes in graph.nodes.items() if _accepts(name, attributes)]


def _accepts(name: str, attributes: Attributes) -> bool:
    if counts := _FINAL_COUNTS.search(plain(attributes.get("label", ""))):
        ending = {label for label, count in re.findall(r"([^\s:,]+):(\d+)", counts[1]) if count.strip("0")}
        if len(ending) > 1 or not ending <= {"0", "1"}:
            raise InputError(f"it is unclear whether {name} accepts: words labelled {sorted(ending)} end in it")
        return ending == {"1"}
    shape, rings = plain(attributes.get("shape", "")).lower(), plain(attributes.get("peripheries", "1"))
    if shape in ("doubleoctagon", "tripleoctagon") or rings not in ("0", "1", "2"):
        raise InputError(f"it is unclear whether {name} accepts; an accepting state has `shape=doublecircle`")
    return shape == "doublecircle" or rings == "2"


def _state_output(attributes: Attributes) -> str | None:
    """The output in a label `name|output` or `name / output`. It is empty if it is unknown, and None if absent."""
    label = content(attributes.get("label", "")).strip()
    if label.startswith("{") and label.endswith("}"):  # a record
        label = label[1:-1]
    parts = re.split("[|/]", label, maxsplit=1)
    return unescaped(parts[1].strip()) if len(parts) == 2 else None


def _state_outputs(graph: Graph) -> dict[str, str | None]:
    return {name: _state_output(attributes) or None for name, attributes in graph.nodes.items()}


def _mealy_steps(edges: list[Edge]) -> Iterator[tuple[str, str, tuple[str | None, str]]]:
    """A label is `input/output`, or in HTML `input | input<br/>output`."""
    for source, target, label in edges:
        if label.startswith("<") and _LINE_BREAK.search(label):
            listed, output = _LINE_BREAK.split(content(label), maxsplit=1)
            inputs = listed.split("|")
        elif "/" in label:
            *inputs, output = content(label).split("/", maxsplit=1)
        else:
            raise InputError(f"the edge {source} -> {target} has no label `input/output`")
        if re.search(r"(\\n|\n).*/", output):
            raise InputError(f"the label of {source} -> {target} seems to list several steps; write one edge for each")
        for symbol in inputs:
            yield source, unescaped(symbol.strip()), (unescaped(output.strip()) or None, target)


def _first_line(label: str) -> str:
    """FlexFringe follows an edge's symbol with a space, and with counts on further lines."""
    return plain(label).partition("\n")[0].strip()


def _check_single(steps: Iterable[tuple[str, str, str]], declared: str | None, kind: str) -> None:
    """Drawings often put several symbols on one arrow, but a symbol may have a comma too.

    A label is one symbol if its commas are within brackets, as in `send(a,b)`, or if the graph declares its kind. Even
    then, no part of it may be the label of another edge.
    """
    labels = {label for _, label, _ in steps}
    for source, label, target in steps:
        parts = _SEPARATOR.split(label)
        if len(parts) < 2:
            continue
        listed = f"the label {label!r} of {source} -> {target} seems to list several symbols; write one edge for each"
        if labels.intersection(filter(None, parts)):
            raise InputError(listed)
        if not declared and len(list(filter(None, _SEPARATOR.split(_BRACKETED.sub("()", label))))) > 1:
            raise InputError(f"{listed}, or add the line `comment={kind}` if it is one symbol")


def _check_no_empty_word(steps: Iterable[tuple[str, str, str]], kind: str) -> None:
    for source, label, target in steps:
        if _EMPTY_WORD.fullmatch(label):
            raise InputError(
                f"the label {label!r} of {source} -> {target} seems to mean the empty word, which no edge of "
                f"{NAMES[kind]} has; if it is a symbol, add the line `comment={kind}`"
            )
