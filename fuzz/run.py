"""Coverage-guided fuzzing: `python -m fuzz.run TARGET [-max_total_time=15]`. It needs atheris.

A target may raise an `AlgebraError` on its input and nothing else, and what it accepts must read back the same.
"""

import contextlib
import functools
import itertools
import json
import operator
import re
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["algebra"], enable_loader_override=False):
    import algebra as ta
    from algebra import AlgebraError, LimitError, ModelFile, Sort, Task, TreeGrammar, Var
    from algebra.fit import saving  # noqa: F401

from fuzz.inputs import ODD, places, text_of
from instantiations import regular
from instantiations.regular.automata import dfa as _  # numba cannot compile instrumented code

with atheris.instrument_imports(include=["instantiations"], enable_loader_override=False):
    from fuzz import readers
    from instantiations import laws_cli
    from instantiations.regular.automata import regex as _  # noqa: F401

N = Sort("N")
Digit = Sort("Digit", range(3), within=N)
x, d = Var("x", N), Var("d", Digit)
A = ta.Algebra()
A.define("f", [N, N], N, operator.add)
A.define("g", [Digit], Digit, abs)
A.define("p", [N], ta.Truth, abs)
A.define("q", [Digit], ta.Bool, bool)
A.define("c", [], N, int)
WORDS = ["".join(word) for length in range(4) for word in itertools.product("ab-", repeat=length)]

TERM = 'f[ g[ p[ q[ equal[ and[ ] ] ( ) , , x d y c 1 2 -0.0 1e999 "s" `x` true ~ & | -> = <= $1 $2 := ; .'
TERM_PIECES = [*TERM.split(), " in ", "exists y. ", "forall d. ", "\n", "9" * 5000]
RULE_PIECES = [*TERM_PIECES, *["\nE -> ", "\nT -> ", "\nB: Truth -> ", "\nD: Digit -> ", "E", "T", "B", "D", " | "] * 3]
RULE_PIECES += ["@2", "@1e308", "@1e-300", "@" + "9" * 400]
REGEX = r"a b a b - ( ) (?: | * + ? {2} {0,3} {2,} [ [^ ] a-b . \. <ab> ε ∅ (?!)"
REGEX_PIECES = REGEX.split()
SEEDS = {
    "term": ['$1 := f[x, 1.5]; forall y. p[$1] -> ~q[g[d]] | y = c & "s" in x', "exists x, d. p[x] & (exists x. q[x])"],
    "grammar": [
        "f[E, T] @ 2 | x | 1\nT -> E | g[D]\nD: Digit -> d | 2",
        "~E | B & E | exists y. p[y]\nB -> q[d] | true",
    ],
    "regex": ["(a|b)*a{2,3}[^a-b]?", r"(?:<ab>|\.+)[-a].{2,}"],
    "law": ["g[g[d]] = g[d]", "N=0..9"],
    **readers.SEEDS,
}


def term(data):
    for variables in (None, [x, d]):
        try:
            read = A.parse(text_of(data, TERM_PIECES), variables)
        except AlgebraError:
            continue
        assert A.parse(str(read), variables or (None if read.variables else [])) is read, str(read)


def grammar(data):
    for variables in (None, [x, d]):
        try:
            read = TreeGrammar.parse("E -> " + text_of(data, RULE_PIECES), A, variables)
            some = list(itertools.islice(read.terms(max_size=4), 5))
        except AlgebraError:
            continue
        assert TreeGrammar.parse(str(read), A, variables) == read, str(read)
        assert all(member in read for member in some + (some and read.sample(2, max_size=4)))


def law(data):
    """What `talg laws` takes as --check and as --values."""
    text = text_of(data, [*TERM_PIECES, "N=", "..", "int", "null", "NaN", "=>"])
    with contextlib.suppress(AlgebraError):
        laws_cli._values(A, text)
    with contextlib.suppress(AlgebraError):
        repr(ta.laws.check(A, [text], values={N: range(2), ta.Truth: [0, 1]}))


def regex(data):
    pattern = text_of(data, REGEX_PIECES)
    try:
        dfa = regular.DFA.from_regex(pattern, "ab-")
    except AlgebraError:
        return
    with contextlib.suppress(LimitError):
        assert dfa.states > 20 or regular.DFA.from_regex(dfa.to_regex()) == dfa
    if not set(pattern) & set("<ε∅") and not re.search(r"\d\d", pattern):  # Python's own agrees on the rest
        with warnings.catch_warnings(action="ignore"):
            assert dfa.accepts(WORDS).tolist() == [bool(re.fullmatch(pattern, word)) for word in WORDS]


def stored_models():
    yield regular.task(), Path("tests/regular/stored/ab_star.talg").read_bytes()
    for family in (ta.Choice({"abs": abs}), ta.Table(), ta.Grammar("E -> g[E] | a", max_size=3)):
        algebra = ta.Algebra()
        algebra.define("g", [Digit], Digit, abs)
        task, hole = Task(algebra), algebra.hole("h", [Digit], Digit, family)
        task.fit([ta.Example(ta.equal(hole(d), 1), {Digit: [0, 1]})], ties=True).save(FOLDER / "model")
        yield task, (FOLDER / "model").read_bytes()


def model(data):
    """Moves a part of the header or of its description elsewhere or replaces it; then changes a byte."""
    choose = atheris.FuzzedDataProvider(data)
    task, content = choose.PickValueInList(MODELS)
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:end])
    metadata = header.pop("__metadata__")
    parts = [header, json.loads(metadata["template-algebra"])]
    spots = list(places(parts))
    owner, key = choose.PickValueInList(spots)
    owner[key] = json.loads(json.dumps(choose.PickValueInList([*ODD * 5, "BF16", *(o[k] for o, k in spots)])))
    header = parts[0] if isinstance(parts[0], dict) else {}
    text = json.dumps({**header, "__metadata__": {"template-algebra": json.dumps(parts[1])}}).encode()
    changed = bytearray(len(text).to_bytes(8, "little") + text + content[end:])
    changed[-1 - choose.ConsumeIntInRange(0, len(changed) - 1)] ^= choose.ConsumeIntInRange(0, 255)
    (FOLDER / "model").write_bytes(changed)
    with contextlib.suppress(AlgebraError):
        result = task.load(ModelFile.read(FOLDER / "model"))
        repr((result, result.chosen, list(result.groundings), list(result.values), [dict(h) for h in result.history]))


if __name__ == "__main__":
    targets = {target.__name__: target for target in (term, grammar, law, regex, model, *readers.TARGETS)}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(f"{__doc__}The targets: {', '.join(targets)}")
    with tempfile.TemporaryDirectory() as folder:
        FOLDER = Path(folder)
        MODELS = list(stored_models()) if sys.argv[1] == "model" else []
        (corpus := FOLDER / "corpus").mkdir()
        for number, seed in enumerate(SEEDS.get(sys.argv[1], ())):
            (corpus / str(number)).write_text(seed)
        defaults = [str(corpus), "-max_total_time=15", "-max_len=80", "-len_control=0", "-timeout=10"]
        if (target := targets[sys.argv[1]]) in readers.TARGETS:
            readers.prepare(FOLDER)
            warnings.simplefilter("ignore", UserWarning)
            target = functools.partial(target, folder=FOLDER)
        atheris.Setup([sys.argv[0], *defaults, *sys.argv[2:]], target)
        atheris.Fuzz()
