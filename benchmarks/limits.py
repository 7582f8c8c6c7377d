"""Past each limit, a refusal takes under ten CPU seconds and 2 GB: `python -m benchmarks.limits [WORD]`."""

import functools
import gc
import itertools
import json
import multiprocessing
import operator
import resource
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from algebra import (
    Algebra,
    Choice,
    Example,
    Examples,
    Lifted,
    LimitError,
    ModelFile,
    Neural,
    Sort,
    Table,
    Task,
    TreeGrammar,
    Truth,
    Var,
    equal,
    exists,
    laws,
    vectorized,
)
from benchmarks import limits_instantiations
from benchmarks.timing import verdict
from instantiations import mipll
from instantiations.common import files, images

CAP = 2 * 10**9
N = Sort("N", type=int)
A = Algebra()
add, mul = A.define("add", [N, N], N, operator.add), A.define("mul", [N, N], N, operator.mul)
larger, p = A.define("larger", [N, N], N, max), A.define("p", [N], Truth, float)
opaque = A.define("opaque", [N, N], N, lambda a, b: hash((a, b)))
near = A.define("near", [N, N], Truth, vectorized(lambda a, b: 1.0 * (a != b)))
x = Var("x", N)


def labels(count, classes=10):
    sort = Sort("Label", range(classes), within=N)
    return [Var(f"y{number}", sort) for number in range(count)]


def planned(term):
    return lambda: Lifted(A, term, method="exact").plan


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


def archive_of(path, size):
    """Its directory declares the size."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", b"0")
        archive.infolist()[0].file_size = size
    return path


def long_fit(count, function=operator.add, options=0):
    """The term and its examples are made beforehand."""
    algebra, Picture = Algebra(), Sort("Picture")
    digit = algebra.hole("digit", [Picture], labels(1)[0].sort, Neural(torch.nn.Linear(4, 10)))
    choice = options and Choice({str(number): function for number in range(options)})
    step = algebra.hole("step", [N, N], N, choice) if choice else algebra.define("step", [N, N], N, function)
    pins = {Var(f"x{number}", Picture): np.full((1, 4), number, np.float32) for number in range(count)}
    examples = Examples(equal(functools.reduce(step, map(digit, pins)), 7), pins)
    return functools.partial(Task(algebra).fit, examples, method="exact")


def cases(folder):
    """Each is a name, and a function whose call must be refused."""
    path, call = folder / "file", functools.partial

    def bag(size, sigma, classes=10):
        return call(mipll.bag_log_prob, torch.zeros(1, size, classes), [0], sigma)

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
    rule = functools.reduce(lambda term, _: add(term, term), range(16), x)
    yield "grammar: a rule of 131,071 nodes", call(TreeGrammar, {Var("E", N): [rule]})
    yield "grammar: weights 10^301 apart", call(TreeGrammar.parse, "E -> x @ 1e151 | 1 @ 1e-150", A, [x])
    chain = "\n".join(f"E{n} -> E{n + 1}" for n in range(2000)) + "\nE2000 -> x"
    yield "grammar: 2,000 unit rules", call(TreeGrammar.parse(chain, A, [x]).count)
    wide = labels(1, 1000)[0].sort
    yield "table: a hole of 10^9 entries", call(Algebra().hole, "f", [wide] * 3, wide, Table())
    yield "table: an operator on 3,000² values", planned(opaque(*labels(2, 3000)))
    for size in (36, 1000, 10**6):
        yield f"table: the product of {size:,} digits", bag(size, "product")
    yield "table: a product that skips zeros, of 40 digits", bag(40, lambda a, b: a * b if b else a)
    yield "table: a capped sum of 900 digits", bag(900, lambda a, b: min(a + b, 10**6))
    yield "table: an opaque sum of 100,000 digits", bag(10**5, lambda a, b: int(a) + b)
    yield "table: a branch on the value so far, of 1,000 digits", bag(1000, lambda a, b: a + b * (b if a % 3 else 7))
    yield "work: an opaque product of 40 digits", bag(40, lambda a, b: int(a) * b)
    for size in (29_127, 10**5, 10**6):
        yield f"sum: a bag of {size:,} digits", bag(size, "sum")
    for size in (29_127, 10**5):
        yield f"sum: fitting {size:,} digits", long_fit(size)
    yield "table: fitting the product of 100,000 digits", long_fit(10**5, operator.mul)
    yield "sum: bags of 10^6 digits", call(mipll.fit, mipll.Bags(np.zeros((2, 10**6, 1), np.float32), [0, 1]))
    on_tensors = Lifted(A, functools.reduce(add, labels(3, 6000)), compiled=False)
    yield "sum: 36 million tensor products", call(on_tensors.log_prob, torch.zeros(1, 3, 6000), [0])
    yield "family: 257 candidates beside a network", long_fit(2, options=257)
    yield "table: the product of 1,000 labels below 4", planned(functools.reduce(mul, labels(1000, 4)))
    yield "table: an opaque fold of 12 digits", planned(functools.reduce(opaque, labels(12)))
    yield "table: all pairs of 14 digits", planned(all_pairs(labels(14)))
    yield "table: all pairs of 30 bits", planned(all_pairs(labels(30, 2)))
    yield "table: a sum of 4 labels below 200,000", planned(functools.reduce(add, labels(4, 200_000)))
    searched = [Var(f"x{number}", N) for number in range(40)]
    objects = {N: np.arange(100)}
    for count in (4, 40):
        term = functools.reduce(opaque, searched[:count])
        yield f"grounding: 100^{count} tuples", call(Task(A).value, Example(term, objects))
    nested = functools.reduce(lambda body, v: exists(v, body), searched[:8], p(functools.reduce(add, searched[:8])))
    yield "grounding: 8 quantifiers over 100 objects", call(Task(A).value, Example(nested, objects))
    many = functools.reduce(lambda a, _: opaque(a, searched[0]), range(65), opaque(*searched[:2]))
    yield "grounding: 66 subterms of 4,096² tuples", call(Task(A).value, Example(many, {N: np.arange(4096)}))
    chain = [Var(f"x{number}", N) for number in range(1000)]
    long = functools.reduce(operator.and_, itertools.starmap(near, itertools.pairwise(chain)))
    long = functools.reduce(lambda term, _: ~term, range(4000), long)
    yield "grounding: 1,000 variables, 1,000 objects", call(Task(A).value, Example(long, {N: np.arange(1000)}))
    holes = functools.reduce(operator.and_, itertools.starmap(near, itertools.combinations(searched[:13], 2)))
    yield "work: 13 pigeons in 12 holes", call(Task(A).value, Example(holes, {N: [*range(12)] * 4}))
    yield "law: 1,025³ cases", call(laws.check, A, laws.associative(add), values={N: range(1025)}, how="exhaustive")
    yield "law: 4,097² calls", call(laws.check, A, laws.commutative(opaque), values={N: range(4097)}, how="exhaustive")
    yield "law: discovery of size 16", call(laws.discover, A, [add], size=16)
    yield "work: discovery among 100,000 terms", call(laws.discover, A, [opaque], size=15, values={N: range(5)})
    digit = labels(1)[0].sort
    choosing = Example(equal(add(*labels(2)), 7), {digit: [0] * 71})
    yield "law: 71² ways to choose objects", call(laws.relabellings, Task(A), [choosing])
    low = A.define("low", [N, N], N, lambda a, b: a % 2 + b % 2)
    yield "work: 14,400 relabellings of 10^7 tuples", call(laws.relabellings, A, functools.reduce(low, labels(7)))
    yield "file: a text of 1 GiB and a byte", call(files.read_text, sparse(path, 2**30 + 1))
    yield "file: an archive that unpacks to 17 GiB", call(files.read_arrays, archive_of(path, 17 << 30))
    Image.new("1", (8193, 8192)).save(path, "png")
    yield "file: an image of 8,193 by 8,192", call(images.read_image, path)
    sparse(folder / "train-images-idx3-ubyte", 0, np.array([0x803, 4097, 1024, 1024], ">u4").tobytes())
    yield "file: an IDX file past 4 GiB", call(mipll.read_mnist, folder)
    yield "file: a model of 20 GiB", call(ModelFile.read, model_of(path, 20 << 30))
    yield "file: a model of 3 GiB", call(ModelFile.read, model_of(path, 3 << 30))
    yield "file: writing 100 MB of notes", ModelFile(path, {"notes": "a" * 10**8}, {}).write
    yield from limits_instantiations.cases()
    yield "term: depth 1,000,001", one_more(lambda term: add(term, x), 1_000_000)


def warm_up():
    """Imports and compilation are not timed."""
    long_fit(2)(epochs=1)
    Task(A).evaluate(Example(near(x, Var("y", N)) & p(x), {N: [0, 1]}), strategy="search")
    laws.check(A, laws.associative(add))
    limits_instantiations.warm_up()


def attempt(name, refused, folder):
    """It runs in a process of its own, so that no case inherits the memory that an earlier one took."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    began, met, message = time.process_time(), False, "accepted"
    try:
        refused()
    except Exception as error:
        met, message = isinstance(error, LimitError), str(error).replace(folder, "") or "out of memory"
    seconds = time.process_time() - began
    met = met and seconds < 10
    print(f"| {name} | {seconds:.2f} | {verdict(met)} | {message[:100]} |", flush=True)
    sys.exit(not met)


def main(word=""):
    torch.set_num_threads(1)  # a forked child would wait for threads that it does not have
    warm_up()
    missed = 0
    print("| past the limit | CPU seconds | | message |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, refused in cases(Path(folder)):
            if word in name:
                gc.collect()
                child = multiprocessing.get_context("fork").Process(target=attempt, args=(name, refused, folder))
                child.start()
                child.join()
                missed += bool(child.exitcode)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main(*sys.argv[1:])
