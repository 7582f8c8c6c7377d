"""Merges of replicated data."""

from dataclasses import dataclass

from benchmarks.planted.registry import planted


@dataclass(frozen=True)
class Write:
    time: int
    node: str
    value: int


@dataclass(frozen=True)
class TwoPhaseSet:
    added: frozenset[int]
    removed: frozenset[int]


@dataclass(frozen=True)
class Flag:
    epoch: int
    enabled: bool


@planted("commutative", Write, Write(1, "a", 0), Write(1, "a", 1))
def register_with_a_tie(faulty):
    def rank(write):
        return (write.time, write.node) if faulty else (write.time, write.node, write.value)

    return lambda a, b: a if rank(a) >= rank(b) else b


@planted("commutative", dict[str, tuple[int, str]], {"k": (1, "x")}, {"k": (1, "y")})
def map_of_last_writes(faulty):
    def merge(a, b):
        merged = dict(b)
        for key, (time, text) in a.items():
            if key not in b or (time >= b[key][0] if faulty else (time, text) >= b[key]):
                merged[key] = (time, text)
        return merged

    return merge


@planted("commutative", dict[str, int], {"a": 0}, {})
def vector_clock_drops_zeros(faulty):
    def merge(a, b):
        merged = dict(a)
        for node, count in b.items():
            if (count != 0 or not faulty) and (node not in merged or count > merged[node]):
                merged[node] = count
        return merged

    return merge


@planted("associative", Write, Write(0, "c", 0), Write(400, "b", 0), Write(800, "a", 0))
def register_with_clock_skew(faulty):
    def merge(a, b):
        if faulty and abs(a.time - b.time) < 500:
            return max(a, b, key=lambda w: (w.node, w.time, w.value))
        return max(a, b, key=lambda w: (w.time, w.node, w.value))

    return merge


@planted(
    "associative", TwoPhaseSet, *(TwoPhaseSet(frozenset(a), frozenset(r)) for a, r in [([1], []), ([1], []), ([], [1])])
)
def tombstones_collected_early(faulty):
    def merge(a, b):
        added, removed = a.added | b.added, a.removed | b.removed
        return TwoPhaseSet(added - removed, removed - added if faulty else removed)

    return merge


@planted("commutative", Flag, Flag(65535, True), Flag(65535, False))
def flag_at_the_last_epoch(faulty):
    def merge(a, b):
        if a.epoch != b.epoch:
            return a if a.epoch > b.epoch else b
        if faulty and a.epoch + 1 == 1 << 16:
            return a
        return Flag(a.epoch, a.enabled or b.enabled)

    return merge


@planted("commutative", list[int], [1, 2, 3, 4], [5, 6, 7, 8])
def log_cut_before_sorting(faulty):
    def merge(a, b):
        entries = list(dict.fromkeys(a + b))
        return sorted(entries[:6]) if faulty else sorted(entries)[:6]

    return merge


@planted("commutative", dict[str, dict[str, int]], {"a": {"x": 1}}, {"a": {"x": 2}})
def nested_counters(faulty):
    def inner(p, q):
        if faulty and p.keys() == q.keys():
            return p
        return {key: max(d[key] for d in (p, q) if key in d) for key in p.keys() | q.keys()}

    return lambda a, b: {key: inner(a.get(key, {}), b.get(key, {})) for key in a.keys() | b.keys()}


@planted("commutative", tuple[int, str | None], (1, None), (1, ""))
def deletion_beside_an_empty_text(faulty):
    def rank(entry):
        time, text = entry
        return time, (not text if faulty else text is None), text or ""

    return lambda a, b: max(a, b, key=rank)


@planted("commutative", tuple[int, str], (1, "a"), (1, "A"))
def node_names_without_case(faulty):
    def rank(entry):
        return (entry[0], entry[1].lower()) if faulty else (entry[0], entry[1].lower(), entry[1])

    return lambda a, b: max(a, b, key=rank)
