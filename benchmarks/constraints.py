"""Constraints: the time to plan, the count beside an independent one, and loss and gradient beside KLay.

python -m benchmarks.constraints           # needs TALG_DATA
python -m benchmarks.constraints --race    # also plans each by variable elimination, and compiles each CNF with PySDD
"""

import argparse
import gzip
import math
import random
import signal
import time

import klay
import torch
from pysdd.sdd import SddManager, Vtree

from algebra import (
    CNF,
    Algebra,
    Bool,
    Lifted,
    LimitError,
    Seq,
    Sort,
    Var,
    all_different,
    all_of,
    exactly_one,
    read_dimacs,
)
from benchmarks.timing import data_folder, milliseconds, program, verdict

SDD_SECONDS = 20


def random_cnf(ratio, seed, variables=40):
    rng = random.Random(seed)
    triples = (rng.sample(range(1, variables + 1), 3) for _ in range(round(ratio * variables)))
    return CNF(variables, [[rng.choice([v, -v]) for v in triple] for triple in triples])


def count_by_search(clauses, free):
    """Davis and Putnam's counting, which shares no code or idea with a decision diagram."""
    if not clauses:
        return 2**free
    shortest = min(clauses, key=len)
    if not shortest:
        return 0
    return sum(
        count_by_search([[x for x in clause if x != -literal] for clause in clauses if literal not in clause], free - 1)
        for literal in (shortest[0], -shortest[0])
    )


def hierarchy(path):
    """The clauses "a class implies its parent", and the number of subtrees by recursion."""
    with gzip.open(path, "rt") as lines:
        line = next(line for line in lines if "hierarchical" in line)
    classes = line.split()[-1].split(",")
    number = {name: place + 1 for place, name in enumerate(classes)}

    def subtrees(parent):
        return math.prod(1 + subtrees(name) for name in classes if name.rpartition("/")[0] == parent)

    return CNF(len(classes), [[-number[c], number[c.rpartition("/")[0]]] for c in classes if "/" in c]), subtrees("")


def sudoku():
    cells = Var("cells", Seq(Sort("Digit", range(4)), 16))
    boxes = [[corner, corner + 1, corner + 4, corner + 5] for corner in (0, 2, 8, 10)]
    groups = [*(cells[4 * i : 4 * i + 4] for i in range(4)), *(cells[i::4] for i in range(4))]
    return all_of([all_different(group) for group in groups + [cells[box] for box in boxes]])


def term_of(cnf):
    return cnf(Var("flags", Seq(Bool, cnf.variables)))


def planned(term, method):
    began = time.perf_counter()
    try:
        layer = Lifted(Algebra(), term, method=method)
        return layer, layer.plan.products, time.perf_counter() - began
    except LimitError:
        return None, None, time.perf_counter() - began


def planning(folder, options):
    road, clauses = read_dimacs(folder / "requirements_dimacs.txt"), read_dimacs(folder / "sudoku_4.cnf")
    tree, subtrees = hierarchy(folder / "cellcycle_FUN.train.arff.gz")
    rows = [("ROAD-R", road, None), ("4x4 Sudoku, clauses", clauses, 288), ("4x4 Sudoku, all_different", sudoku(), 288)]
    rows += [(f"3-CNF, ratio {r}, seed {s}", random_cnf(r, s), None) for r in (2, 3, 4.3) for s in range(options.seeds)]
    rows += [("exactly one of 500", exactly_one(Var("flags", Seq(Bool, 500))), 500), ("cellcycle_FUN", tree, subtrees)]
    print("| constraint | plan s | products | count | target | elimination s | PySDD s |", "|---" * 7 + "|", sep="\n")
    for title, formula, expected in rows:
        term = term_of(formula) if isinstance(formula, CNF) else formula
        layer, products, seconds = planned(term, "exact")
        (count,) = layer.count([True])
        assert count == (count_by_search(formula.clauses, formula.variables) if expected is None else expected), title
        cells = [title, f"{seconds:.2f}", f"{products:,}", f"{count:.6g}", verdict(seconds < 2), "", ""]
        if options.race:
            _, products, seconds = planned(term, "elimination")
            cells[5] = f"{seconds:.2f}, " + (f"{products:,} products" if products else "refused")
            cells[6] = sdd_seconds(formula) if isinstance(formula, CNF) else ""
        print("|", " | ".join(cells), "|", flush=True)


def sdd_seconds(cnf):
    """In a process of its own, since a compilation cannot be interrupted."""
    code = f"from benchmarks.constraints import compile_sdd; compile_sdd({cnf.variables}, {cnf.clauses})"
    output, _, _ = program(code, statuses=(0, -14))
    return output.decode() or f"over {SDD_SECONDS}"


def compile_sdd(variables, clauses):
    signal.alarm(SDD_SECONDS)
    began, manager = time.perf_counter(), SddManager.from_vtree(Vtree(var_count=variables, vtree_type="balanced"))
    manager.auto_gc_and_minimize_on()
    formula = manager.true()
    for clause in clauses:
        either = manager.false()
        for literal in clause:
            either |= manager.literal(literal)
        formula &= either
    print(f"{time.perf_counter() - began:.2f}")


def beside_klay(folder, options):
    print("\n| constraint | ours ms | KLay ms | KLay / ours | target |", "|---" * 5 + "|", sep="\n")
    for title, formula, sdd in [
        ("ROAD-R", "requirements_dimacs.txt", "road_r"),
        ("Sudoku", "sudoku_4.cnf", "sudoku_4"),
    ]:
        cnf, circuit = read_dimacs(folder / formula), klay.Circuit()
        circuit.add_sdd_from_file(str(folder / f"{sdd}.sdd"))
        layer = Lifted(Algebra(), term_of(cnf))
        logits = torch.randn(options.batch, cnf.variables, device=options.device, requires_grad=True)
        losses = [lambda x, layer=layer: -layer.log_prob(x).mean()]
        for compiled in [False, True] if options.compile else [False]:
            real, log = (circuit.to_torch_module(name, compile=compiled).to(options.device) for name in ("real", "log"))
            losses.append(lambda x, real=real: -real(x.sigmoid()).log().mean())
            losses.append(lambda x, log=log: -log(*map(torch.nn.functional.logsigmoid, (x, -x))).mean())
        assert all(torch.isclose(loss(logits), losses[0](logits), rtol=1e-3) for loss in losses), title
        steps = [lambda loss=loss, x=logits: torch.autograd.grad(loss(x), x)[0].cpu() for loss in losses]
        ours, *theirs = milliseconds(steps)
        ratio = min(theirs) / ours
        print(f"| {title} | {ours:.3g} | {min(theirs):.3g} | {ratio:.3g} | {verdict(ratio >= 5)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--race", action="store_true")
    parser.add_argument("--compile", action="store_true", help="let KLay use torch.compile too, if that is faster")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--device", default="cpu")
    options, folder = parser.parse_args(), data_folder() / "constraints"
    torch.set_num_threads(1)
    torch.manual_seed(0)
    Lifted(Algebra(), term_of(CNF(2, [[1, 2], [-1, 2]]))).count([True])  # load the libraries and the kernel
    planning(folder, options)
    beside_klay(folder, options)


if __name__ == "__main__":
    main()
