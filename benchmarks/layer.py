"""Loss and gradient of the symbolic layer, beside KLay and a hand-written torch chain, on one thread.

python -m benchmarks.layer                   # on the CPU, with batches of 64
python -m benchmarks.layer --device cuda     # everything on that device; also times our plan as tensor operations
python -m benchmarks.layer --classes         # comparisons between many classes, beside a sum
"""

import argparse
import collections
import functools
import operator
import random
import time

import klay
import torch

from algebra import Algebra, Lifted, Sort, Var, equal
from benchmarks.timing import milliseconds, verdict

FUNCTIONS = {"sum": operator.add, "product": operator.mul, "xor": operator.xor}
FOLDS = [("sum", 2), ("sum", 4), ("sum", 16), ("sum", 64), ("sum", 256), ("product", 2), ("product", 4), ("xor", 8)]
LENGTHS = [4, 15, 100]
N = Sort("N")


def variables(count, classes):
    sort = Sort("Class", range(classes), within=N)
    return [Var(f"d{i}", sort) for i in range(count)]


def klay_module(circuit, logits, loss_of):
    """KLay's loss function, in the faster of its semirings that gives no NaN."""
    options = []
    for semiring in ("real", "log"):
        module = circuit.to_torch_module(semiring, compile=False).to(logits.device)
        # No literal is negated, so KLay is spared computing the negations.
        loss = functools.partial(loss_of, lambda x, module=module: module(x, x.detach()), semiring == "log")
        if torch.autograd.grad(value := loss(logits), logits)[0].isfinite().all() and value.isfinite():
            options.append(loss)
    times = milliseconds([with_gradient(loss, logits) for loss in options], 0.2)
    return options[times.index(min(times))]


def our_losses(algebra, term, observed):
    """The loss by default, and with the plan as tensor operations."""
    layers = [Lifted(algebra, term, compiled=compiled) for compiled in (True, False)]
    return [lambda logits, layer=layer: -layer.log_prob(logits, observed).mean() for layer in layers]


def fold_row(name, size, batch):
    function, logits = FUNCTIONS[name], torch.randn(batch, size, 10, requires_grad=True)
    s = torch.tensor([functools.reduce(function, row) for row in torch.randint(10, (batch, size)).tolist()])
    values, steps = list(range(10)), []
    for _ in range(size - 1):
        results = [function(a, b) for a in values for b in range(10)]
        values = sorted(set(results))
        place = {value: number for number, value in enumerate(values)}
        steps.append((torch.tensor([place[result] for result in results]), len(values)))
    target = torch.searchsorted(torch.tensor(values), s)[:, None]

    def hand(logits):
        state, *rest = logits.softmax(-1).unbind(1)
        for (index, width), digit in zip(steps, rest, strict=True):
            state = state.new_zeros(batch, width).index_add(1, index, (state[:, :, None] * digit[:, None]).flatten(1))
        return -state.gather(1, target).log().mean()

    def peer():
        circuit = klay.Circuit()
        state, *rest = ([circuit.literal_node(10 * i + d + 1) for d in range(10)] for i in range(size))
        for (index, width), digit in zip(steps, rest, strict=True):
            ways = [[] for _ in range(width)]
            for pair, result in enumerate(index.tolist()):
                ways[result].append(circuit.and_node([state[pair // 10], digit[pair % 10]]))
            state = [circuit.or_node(way) for way in ways]
        for node in state:
            circuit.set_root(node)

        def loss(module, log, logits):
            found = module((logits.log_softmax(-1) if log else logits.softmax(-1)).flatten(1)).gather(1, target)
            return -(found if log else found.log()).mean()

        return klay_module(circuit, logits, loss)

    algebra = Algebra()
    term = functools.reduce(algebra.define(name, [N, N], N, function), variables(size, 10))
    return logits, our_losses(algebra, term, s.cpu()), hand, peer


def addition_row(length, batch):
    """Digits are most significant first. The peers are given the carries; we are given the term."""
    logits = torch.randn(batch, 2 * length, 10, requires_grad=True)
    sums = [random.randrange(10**length) + random.randrange(10**length) for _ in range(batch)]
    shown = torch.tensor([[s // 10**place % 10 for place in range(length + 1)] for s in sums])
    algebra = Algebra()
    shift = algebra.define("shift", [N, N], N, lambda high, low: 10 * high + low)
    add = algebra.define("add", [N, N], N, operator.add)
    digits = variables(2 * length, 10)
    term = add(functools.reduce(shift, digits[:length]), functools.reduce(shift, digits[length:]))
    pair_sum = (torch.arange(10)[:, None] + torch.arange(10)).flatten() + 1
    no_carry = torch.tensor([1.0, 0.0]).expand(batch, 2)
    wanted = shown[:, :length, None, None] + 10 * torch.arange(2) - torch.arange(2)[:, None] + 1

    def hand(logits):
        first, second = logits.softmax(-1).view(batch, 2, length, 10).flip(2).unbind(1)
        pairs = (first[..., None] * second[:, :, None]).flatten(2)
        columns = pairs.new_zeros(batch, length, 21).index_add(2, pair_sum, pairs)
        carry, total = no_carry, 0
        for passage in columns.gather(2, wanted.flatten(2)).view(batch, length, 2, 2).unbind(1):
            carry = (carry[:, :, None] * passage).sum(1)
            scale = carry.sum(1, keepdim=True)
            carry, total = carry / scale, total + scale.log()
        return -(total + carry.gather(1, shown[:, length:]).log()).mean()

    def peer():
        circuit = klay.Circuit()
        literal = [[circuit.literal_node(10 * i + d + 1) for d in range(10)] for i in range(3 * length + 1)]
        carries = {0: None}
        for place in range(length):
            columns, ways = collections.defaultdict(list), collections.defaultdict(list)
            for a in range(10):
                for b in range(10):
                    pair = [literal[length - 1 - place][a], literal[2 * length - 1 - place][b]]
                    columns[a + b].append(circuit.and_node(pair))
            for column, pairs in columns.items():
                node = circuit.or_node(pairs)
                for carry, before in carries.items():
                    parts = [node, literal[2 * length + place][(column + carry) % 10], *([before] if before else [])]
                    ways[(column + carry) // 10].append(circuit.and_node(parts))
            carries = {carry: circuit.or_node(way) for carry, way in ways.items()}
        circuit.set_root(circuit.or_node([circuit.and_node([n, literal[-1][carry]]) for carry, n in carries.items()]))
        seen = torch.nn.functional.one_hot(shown, 10).float()
        seen_log = (seen - 1) * 1e4  # its gradient is NaN at minus infinity

        def loss(module, log, logits):
            parts = [logits.log_softmax(-1), seen_log] if log else [logits.softmax(-1), seen]
            found = module(torch.cat(parts, 1).flatten(1))
            return -(found if log else found.log()).mean()

        return klay_module(circuit, logits, loss)

    return logits, our_losses(algebra, term, sums), hand, peer


def with_gradient(loss, logits):
    def step():
        torch.autograd.grad(loss(logits), logits)
        if not logits.is_cpu:
            torch.accelerator.synchronize()

    return step


def beside_peers(options):
    """Every side gets its labels where it reads them: ours in main memory, and the peers' on the device."""
    on_device = options.device != "cpu"
    rows = {f"{name} of {size}": (fold_row, name, size) for name, size in FOLDS}
    rows |= {f"{length}-digit addition": (addition_row, length) for length in LENGTHS}
    print(
        "| task | plan s | ours ms | as tensors ms | hand ms | KLay ms | KLay / ours | targets |",
        "|---" * 8 + "|",
        sep="\n",
    )
    for title, (build, *arguments) in rows.items():
        if options.only and title not in options.only:
            continue
        with torch.device(options.device):
            logits, (ours, as_tensors), hand, peer = build(*arguments, options.batch)
        began = time.perf_counter()
        value = ours(logits)
        planning = time.perf_counter() - began
        losses = {"ours": ours, "hand": hand}
        if title != "sum of 256" or options.all:
            losses["KLay"] = peer()
        if on_device and (title != "sum of 256" or options.all):
            losses["tensors"] = as_tensors
        assert all(torch.isclose(loss(logits), value, rtol=1e-3) for loss in losses.values()), title
        steps = [with_gradient(loss, logits) for loss in losses.values()]
        times = dict(zip(losses, milliseconds(steps, options.seconds), strict=True))
        factor = 10 if logits.shape[1] >= 16 and not on_device else 2
        ratio = times["KLay"] / times["ours"] if "KLay" in times else None
        met = planning < 2 and times["ours"] <= times["hand"] and (ratio is None or ratio >= factor)
        figures = [planning, *map(times.get, ("ours", "tensors", "hand", "KLay")), ratio]
        cells = ["" if figure is None else f"{figure:.3g}" for figure in figures]
        print("|", " | ".join([title, *cells, verdict(met)]), "|", flush=True)


def many_classes(options):
    print("| classes | a + b ms | a == b ms | a < b ms | plan of a < b, s |", "|---" * 5 + "|", sep="\n")
    for classes in (1000, 10_000, 100_000):
        a, b = variables(2, classes)
        logits = torch.randn(options.batch, 2, classes, requires_grad=True, device=options.device)
        truths = torch.arange(options.batch) % 2 == 0
        cases = [(a + b, torch.full((options.batch,), classes)), (equal(a, b), truths), (a < b, truths)]
        steps = [with_gradient(our_losses(Algebra(), term, observed)[0], logits) for term, observed in cases]
        began = time.perf_counter()
        assert Lifted(Algebra(), a < b).exact
        planning = time.perf_counter() - began
        cells = [f"{figure:.3g}" for figure in [*milliseconds(steps, options.seconds), planning]]
        print("|", " | ".join([f"{classes:,}", *cells]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=0.6, help="for timing each side of each row")
    parser.add_argument("--only", nargs="+", metavar="ROW", help='such as "sum of 16" or "100-digit addition"')
    parser.add_argument("--all", action="store_true", help="include KLay's three million gates for the sum of 256")
    parser.add_argument("--classes", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)
    Lifted(Algebra(), sum(variables(2, 3))).log_prob(torch.zeros(1, 2, 3), [1])  # load the compiled kernel
    (many_classes if options.classes else beside_peers)(options)


if __name__ == "__main__":
    main()
