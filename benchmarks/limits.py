"""Past each limit, the refusal must take under a second of CPU time and 2 GB: `python -m benchmarks.limits`."""

import functools
import json
import operator
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from algebra import Algebra, Example, Lifted, LimitError, ModelFile, Sort, Table, Task, TreeGrammar, Truth, Var, exists
from benchmarks.timing import verdict
from instantiations import files, mipll
from instantiations.regular import DFA

CAP = 2 * 10**9
N = Sort("N")
A = Algebra()
add, mul = A.define("add", [N, N], N, operator.add), A.define("mul", [N, N], N, operator.mul)
larger, p = A.define("larger", [N, N], N, max), A.define("p", [N], Truth, float)
opaque = A.define("opaque", [N, N], N, lambda a, b: hash((a, b)))
x = Var("x", N)


def labels(count, classes=10):
    sort = Sort("Label", range(classes), within=N)
    return [Var(f"y{number}", sort) for number in range(count)]


def planned(term):
    return lambda: Lifted(A, term).plan


def all_pairs(variables):
    return functools.reduce(larger, [mul(a, b) for i, a in enumerate(variables) for b in variables[:i]])


def one_more(step, times):
    """The step that passes a limit on terms. Those before it make a lawful term, and are not timed."""
    term = functools.reduce(lambda term, _: step(term), range(times), x)
    return lambda: step(term)


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(len(start) + size)
    return path


def model_of(path, size):
    description = json.dumps({"version": 1, "notes": {"dict": []}})
    weights = {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": {"template-algebra": description}, "weights": weights}).encode()
    return sparse(path, size, len(header).to_bytes(8, "little") + header)


def cases(folder):
    """Each is a name, and a function whose call must be refused."""
    path, call = folder / "file", functools.partial
    yield "term: 2^65536 nodes", one_more(lambda term: add(term, term), 65_535)
    yield "term: a text of 10 million characters", call(A.parse, "~" * 10**7 + "p[x]")
    yield "term: a number of 900,000 digits", call(A.parse, f"p[{'9' * 900_000}]")
    yield "sort: 10^12 values", call(Sort, "Huge", range(10**12))
    sums = TreeGrammar.parse("E -> add[E, E] | x", A)
    yield "grammar: size 10^9", call(sums.count, size=10**9)
    yield "grammar: size 50,000", call(sums.count, size=50_000)
    yield "grammar: depth 100", call(sums.count, max_depth=100)
    doubling = "\n".join(f"E{n} -> add[E{n + 1}, E{n + 1}]" for n in range(40)) + "\nE40 -> x | 1 @ 2"
    yield "grammar: a draw of 2^41 nodes", call(TreeGrammar.parse(doubling, A).sample, 1, max_depth=40)
    suffix = "E -> add[E, x] | mul[E, x] | x\nT0 -> add[E, x]\n"
    suffix += "\n".join(f"T{n + 1} -> add[T{n}, x] | mul[T{n}, x]" for n in range(30))
    yield "grammar: 2^30 kinds of term", call(TreeGrammar.parse("S -> T30\n" + suffix, A).count, size=99)
    chain = "\n".join(f"E{n} -> E{n + 1}" for n in range(2000)) + "\nE2000 -> x"
    yield "grammar: 2,000 unit rules", call(TreeGrammar.parse(chain, A, [x]).count)
    wide = labels(1, 1000)[0].sort
    yield "table: a hole of 10^9 entries", call(Algebra().hole, "f", [wide] * 3, wide, Table())
    yield "table: an operator on 3,000² values", planned(opaque(*labels(2, 3000)))
    for size in (36, 40, 1000):
        yield (
            f"table: the product of {size:,} digits",
            call(mipll.bag_log_prob, torch.zeros(1, size, 10), [0], "product"),
        )
    yield "table: the product of 1,000 labels below 4", planned(functools.reduce(mul, labels(1000, 4)))
    yield "table: an opaque fold of 12 digits", planned(functools.reduce(opaque, labels(12)))
    yield "table: all pairs of 14 digits", planned(all_pairs(labels(14)))
    yield "table: all pairs of 30 bits", planned(all_pairs(labels(30, 2)))
    yield "table: a sum of 4 labels below 50,000", planned(functools.reduce(add, labels(4, 50_000)))
    searched = [Var(f"x{number}", N) for number in range(40)]
    objects = {N: np.arange(100)}
    for count in (4, 40):
        term = functools.reduce(opaque, searched[:count])
        yield f"grounding: 100^{count} tuples", call(Task(A).value, Example(term, objects))
    nested = functools.reduce(lambda body, v: exists(v, body), searched[:8], p(functools.reduce(add, searched[:8])))
    yield "grounding: 8 quantifiers over 100 objects", call(Task(A).value, Example(nested, objects))
    yield "file: a text of 2 GiB", call(files.read_text, sparse(path, 2 << 30))
    yield "file: a model of 20 GiB", call(ModelFile.read, model_of(path, 20 << 30))
    yield "file: a model of 3 GiB", call(ModelFile.read, model_of(path, 3 << 30))
    yield "file: writing 100 MB of notes", ModelFile(path, {"notes": "a" * 10**8}, {}).write
    yield "regex: a million characters", call(DFA.from_regex, "a" * 10**6)
    yield "regex: nested repeats", call(DFA.from_regex, "((a{1000}){1000}){1000}")
    yield "regex: 1,000 ranges of all Unicode", call(DFA.from_regex, "[\0-\U0010ffff]" * 1000)
    yield "regex: 2^31 subsets", call(DFA.from_regex, "(a|b)*a(a|b){30}")
    yield "regex: 2^21 subsets of 20,000 symbols", call(DFA.from_regex, "[一-鿿]*一.{20}")
    yield "term: depth 1,000,001", one_more(lambda term: add(term, x), 1_000_000)


def main():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    missed = 0
    print("| past the limit | CPU seconds | |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, refused in cases(Path(folder)):
            began, outcome = time.process_time(), "accepted"
            try:
                refused()
            except LimitError:
                outcome = ""
            except MemoryError:
                outcome = "out of memory"
            seconds = time.process_time() - began
            missed += not (met := not outcome and seconds < 1)
            print(f"| {name} | {seconds:.2f} | {verdict(met)} {outcome}|", flush=True)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
