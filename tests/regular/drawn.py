"""Random automata and examples, and the definitions written out naively."""

import itertools

from hypothesis import strategies as st

from algebra import Example
from instantiations.regular import DFA, String, accept, equiv, x, y

TERMS = {"accept": accept(x), "reject": ~accept(x), "same": equiv(x, y), "apart": ~equiv(x, y)}


def example(form, *words):
    return Example(TERMS[form], {String: list(words)})


def all_words(alphabet, longest):
    return ["".join(w) for length in range(longest + 1) for w in itertools.product(alphabet, repeat=length)]


def walk(table, word, state=0):
    for symbol in word:
        state = table.get(state, {}).get(symbol)
    return state


def language(dfa, words):
    table = dfa.transitions
    return {word for word in words if (end := walk(table, word)) is not None and dfa.accepting[end]}


@st.composite
def automata(draw, alphabet="ab", most=5):
    random = draw(st.randoms(use_true_random=True))
    states, density = range(draw(st.integers(1, most))), random.choice([0.6, 0.9, 1])
    table = {s: {a: random.choice(states) for a in alphabet if random.random() < density} for s in states}
    return DFA(table, 0, [s for s in states if random.random() < 0.5], alphabet)


def true_examples(dfa, random, count, longest=5, forms=("label", "same", "apart")):
    words, examples = all_words(dfa.alphabet, longest), []
    for _ in range(count):
        chosen = random.choices(words[: random.choice([7, len(words)])], k=4)
        classes, form = dfa.classes(chosen).tolist(), random.choice(forms)
        if form == "same" and classes[0] in classes[1:]:
            examples.append(example("same", *(w for w, c in zip(chosen, classes, strict=True) if c == classes[0])))
        elif form == "apart" and len(set(classes)) > 1:
            examples.append(example("apart", *dict(zip(classes, chosen, strict=True)).values()))
        else:
            examples.append(example("accept" if chosen[0] in dfa else "reject", chosen[0]))
    return examples


def any_examples(random, count, alphabet="ab", longest=3):
    words = all_words(alphabet, longest)
    forms = random.choices(list(TERMS), k=count)
    return [example(form, *random.sample(words, 1 if form in ("accept", "reject") else 2)) for form in forms]


def complete_automata(states, alphabet):
    """Each as its table and the class of each state, which is its verdicts on the words that can tell states apart."""
    tails = all_words(alphabet, states - 1)
    for targets in itertools.product(range(states), repeat=states * len(alphabet)):
        table = {s: dict(zip(alphabet, targets[s * len(alphabet) :], strict=False)) for s in range(states)}
        ends = [[walk(table, tail, state) for tail in tails] for state in range(states)]
        for final in itertools.product([False, True], repeat=states):
            yield table, [tuple(final[end] for end in row) for row in ends]


def satisfies(table, classes, examples):
    for given in examples:
        found = [classes[walk(table, word)] for word in given.objects[String]]
        holds = {
            TERMS["accept"]: all(c[0] for c in found),
            TERMS["reject"]: not any(c[0] for c in found),
            TERMS["same"]: len(set(found)) == 1,
            TERMS["apart"]: len(set(found)) == len(found),
        }
        if not holds[given.term]:
            return False
    return True
