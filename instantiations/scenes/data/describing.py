"""True and false descriptions of annotated scenes, drawn from a tree grammar."""

from __future__ import annotations

import itertools
import math
import numbers
import re
from collections.abc import Iterator

import numpy as np

from algebra import InputError, TreeGrammar, Truth
from instantiations.scenes.data.annotated import Annotated, Scene
from instantiations.scenes.descriptions import Description, Descriptions
from instantiations.scenes.grounding import ground
from instantiations.scenes.template import Template
from instantiations.scenes.vocabulary import USE

RELATION = "relation"  # in a grammar, any of the scenes' relations
_TRIES = 200  # for one description
_MAX_SIZE = 30  # nodes of a description from an infinite grammar
_NEGATED_USE = re.compile(r"(~?)" + USE.pattern)
_BEYOND_CONJUNCTION = re.compile(r"\||->|=|~[~(]|exists |forall |\b(false|in)\b|(?<![\w'])\d")


def default_grammar(scenes: Annotated, relations: bool = False) -> str:
    """Two objects with one to four attributes each, and with `relations` one relation between them."""
    kinds = [kind for size in range(1, 5) for kind in itertools.combinations(scenes.groups, size)]
    first, second = ([" & ".join(f"`{group}`[{variable}]" for group in kind) for kind in kinds] for variable in "xy")
    between = f" & {RELATION}[x, y]" if relations else ""
    return f"D -> {' | '.join(f'X{between} & {words}' for words in second)}\nX -> {' | '.join(first)}"


def describe(
    scenes: Annotated,
    count: int = 15,
    *,
    relations: bool = False,
    false: float = 0.0,
    groups: bool = True,
    grammar: str | None = None,
    seed: int = 0,
) -> Descriptions:
    """Descriptions of annotated scenes. Their words suit random objects of the scene, or if false those of another.

    Args:
        scenes: As `read_clevr` or `draw_scenes` gives them.
        count: Descriptions of each scene.
        relations: Whether the default grammar adds a relation to its two objects with one to four attributes each.
        false: About this share of the descriptions do not hold.
        groups: Whether the learner is told which words exclude each other.
        grammar: A tree grammar, in which a group's name stands for one of its words, and `relation` for a relation.
        seed: The same seed gives the same descriptions.

    >>> from instantiations import scenes
    >>> len(describe(scenes.draw_scenes(3), 2, grammar="D -> color[x] & relation[x, y]"))
    6
    >>> mixed = describe(scenes.draw_scenes(3), grammar="D -> W & ~shape[y];  W -> color[x] | size[x]", false=0.25)
    """
    if not isinstance(scenes, Annotated) or not len(scenes):
        raise InputError("describe takes annotated scenes, such as read_clevr or draw_scenes gives")
    if not isinstance(count, numbers.Integral) or count < 1 or not 0 <= false <= 1:
        raise InputError("count must be a positive whole number, and false a share from 0 to 1")
    slots = {**scenes.groups, RELATION: list(scenes.relations)}
    arities = {name: table.ndim for name, table in scenes[0].facts.items()}
    algebra = Template({**arities, **dict.fromkeys(scenes.groups, 1), RELATION: 2}).algebra
    rules = TreeGrammar.parse(grammar or default_grammar(scenes, relations), algebra, sort=Truth)
    rng, examples, first = np.random.default_rng(seed), [], 0
    patterns = _patterns(rules, rng)
    for scene in scenes:
        rows, first = range(first, first + len(scene)), first + len(scene)
        for holds in (rng.random(count) >= false).tolist():
            for pattern, variables in itertools.islice(patterns, _TRIES):
                source = scene if holds else scenes[rng.integers(len(scenes))]
                if min(len(scene), len(source)) >= max(len(variables), 1):
                    formula, suits = _worded(pattern, variables, source, slots, rng)
                    sure = holds and suits and not _BEYOND_CONJUNCTION.search(pattern)
                    if sure or is_true(formula, scene) == holds:
                        examples.append(Description(formula, rows, holds))
                        break
    if not examples:
        raise InputError(f"the grammar gave no description that suits any of the {len(scenes)} scenes")
    positions = np.concatenate([scene.positions for scene in scenes])
    known = scenes.groups if groups else None
    return Descriptions(scenes.objects, examples, known, positions if positions.size else None, list(arities))


def is_true(formula: str, scene: Scene) -> bool:
    return bool(ground(formula, {name: table[None] for name, table in scene.facts.items()})[0][0] > 0.5)


def _patterns(rules: TreeGrammar, rng: np.random.Generator) -> Iterator[tuple[str, list[str]]]:
    """Draws without end, each with its free variables."""
    bound = None if rules.count() < math.inf else _MAX_SIZE
    texts: dict[object, tuple[str, list[str]]] = {}
    while True:
        for term in rules.sample(256, max_size=bound, seed=int(rng.integers(1 << 62))):
            if term not in texts:
                texts[term] = str(term), [variable.name for variable in term.variables]
            yield texts[term]


def _worded(
    pattern: str, variables: list[str], scene: Scene, slots: dict[str, list[str]], rng: np.random.Generator
) -> tuple[str, bool]:
    """The pattern with words for its slots, and whether each word, or its negation, is true of the objects drawn."""
    meant, suits = dict(zip(variables, rng.permutation(len(scene)).tolist(), strict=False)), []

    def word(use: re.Match[str]) -> str:
        sign, name, arguments = use.groups()
        for variable in arguments.split(", "):
            if variable not in meant:
                meant[variable] = int(rng.integers(len(scene)))
        objects = tuple(meant[variable] for variable in arguments.split(", "))
        words = slots.get(name.strip("`")) or [name.strip("`")]
        fitting = [word for word in words if scene.facts[word][objects] != bool(sign)]
        suits.append(bool(fitting))
        chosen = (fitting or words)[int(rng.random() * len(fitting or words))]
        return f"{sign}{chosen if chosen.isidentifier() else f'`{chosen}`'}[{arguments}]"

    return _NEGATED_USE.sub(word, pattern), all(suits)
