"""Loss and gradient of the symbolic layer, beside KLay and a hand-written torch chain: batch 64, one thread."""

import collections
import functools
import operator
import random
import sys
import time

import klay
import torch

from algebra import Algebra, Lifted, Sort, Var
from benchmarks.timing import milliseconds, verdict
from instantiations.mipll import bag_log_prob

BATCH = 64
FUNCTIONS = {"sum": operator.add, "product": operator.mul, "xor": operator.xor}
FOLDS = [("sum", 2), ("sum", 4), ("sum", 16), ("sum", 64), ("sum", 256), ("product", 2), ("product", 4), ("xor", 8)]
LENGTHS = [4, 15, 100]


def klay_module(circuit, logits, loss_of):
    """KLay's loss function, in the faster of its semirings that gives no NaN."""
    options = []
    for semiring in ("real", "log"):
        module = circuit.to_torch_module(semiring, compile=False)
        # No literal is negated, so KLay is spared computing the negations.
        loss = functools.partial(loss_of, lambda x, module=module: module(x, x.detach()), semiring == "log")
        if torch.autograd.grad(value := loss(logits), logits)[0].isfinite().all() and value.isfinite():
            options.append(loss)
    times = milliseconds([with_gradient(loss, logits) for loss in options], 0.2)
    return options[times.index(min(times))]


def fold_row(name, size):
    function, logits = FUNCTIONS[name], torch.randn(BATCH, size, 10, requires_grad=True)
    s = torch.tensor([functools.reduce(function, row) for row in torch.randint(10, (BATCH, size)).tolist()])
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
            state = state.new_zeros(BATCH, width).index_add(1, index, (state[:, :, None] * digit[:, None]).flatten(1))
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

    return logits, lambda logits: -bag_log_prob(logits, s, name).mean(), hand, peer


def addition_row(length):
    """Digits are most significant first. The peers are given the carries; we are given the term."""
    logits = torch.randn(BATCH, 2 * length, 10, requires_grad=True)
    sums = [random.randrange(10**length) + random.randrange(10**length) for _ in range(BATCH)]
    shown = torch.tensor([[s // 10**place % 10 for place in range(length + 1)] for s in sums])
    N, algebra = Sort("N"), Algebra()
    shift = algebra.define("shift", [N, N], N, lambda high, low: 10 * high + low)
    add = algebra.define("add", [N, N], N, operator.add)
    digits = [Var(f"d{i}", Sort("Digit", range(10), within=N)) for i in range(2 * length)]
    lifted = Lifted(algebra, add(functools.reduce(shift, digits[:length]), functools.reduce(shift, digits[length:])))
    pair_sum = (torch.arange(10)[:, None] + torch.arange(10)).flatten() + 1
    wanted = shown[:, :length, None, None] + 10 * torch.arange(2) - torch.arange(2)[:, None] + 1

    def hand(logits):
        first, second = logits.softmax(-1).view(BATCH, 2, length, 10).flip(2).unbind(1)
        pairs = (first[..., None] * second[:, :, None]).flatten(2)
        columns = pairs.new_zeros(BATCH, length, 21).index_add(2, pair_sum, pairs)
        carry, total = torch.tensor([1.0, 0.0]).expand(BATCH, 2), 0
        for passage in columns.gather(2, wanted.flatten(2)).view(BATCH, length, 2, 2).unbind(1):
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

    return logits, lambda logits: -lifted.log_prob(logits, sums).mean(), hand, peer


def with_gradient(loss, logits):
    return lambda: torch.autograd.grad(loss(logits), logits)


def main():
    """KLay is left out of the sum of 256, whose circuit has three million gates, unless `--all` is given."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)
    bag_log_prob(torch.zeros(1, 3, 3), [1], "sum")  # load the compiled kernel
    rows = {f"{name} of {size}": (fold_row, name, size) for name, size in FOLDS}
    rows |= {f"{length}-digit addition": (addition_row, length) for length in LENGTHS}
    print("| task | plan s | ours ms | hand ms | KLay ms | KLay / ours | targets |\n|---|---|---|---|---|---|---|")
    for title, (build, *arguments) in rows.items():
        logits, ours, hand, peer = build(*arguments)
        began = time.perf_counter()
        value = ours(logits)
        planning = time.perf_counter() - began
        losses = [ours, hand] if title == "sum of 256" and "--all" not in sys.argv else [ours, hand, peer()]
        assert all(torch.isclose(loss(logits), value, rtol=1e-3) for loss in losses), title
        own, by_hand, *theirs = milliseconds([with_gradient(loss, logits) for loss in losses])
        factor = 10 if logits.shape[1] >= 16 else 2
        met = planning < 2 and own <= by_hand and all(time >= factor * own for time in theirs)
        beside = f"{theirs[0]:.3g} | {theirs[0] / own:.1f}" if theirs else " | "
        print(f"| {title} | {planning:.3f} | {own:.3g} | {by_hand:.3g} | {beside} | {verdict(met)} |", flush=True)


if __name__ == "__main__":
    main()
