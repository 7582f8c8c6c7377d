"""Walking a graph without recursion, so that it may be deep."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


def postorder(roots: Iterable[T], children: Callable[[T], Sequence[T]]) -> list[T]:
    """The nodes of an acyclic graph, each once, children first and left to right."""
    done: dict[T, None] = {}
    opened: set[T] = set()
    stack = list(roots)[::-1]
    while stack:
        if (node := stack[-1]) in opened:
            done[stack.pop()] = None
        else:
            opened.add(node)
            stack += reversed(children(node))
    return list(done)
