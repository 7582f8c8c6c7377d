"""Intervals, boxes and ranges of time."""

from dataclasses import dataclass

from benchmarks.planted.registry import Bounds, planted


@dataclass(frozen=True)
class Span:
    low: int
    high: int

    def __post_init__(self):
        if self.low > self.high:
            raise ValueError("the ends are in the wrong order")


@planted("associative", Span | None, Span(0, 1), Span(1, 2), Span(1, 1))
def intersection_in_one_point(faulty):
    def meet(a, b):
        if a is None or b is None:
            return None
        low, high = max(a.low, b.low), min(a.high, b.high)
        if low > high or (faulty and a.low < a.high == b.low < b.high):
            return None
        return Span(low, high)

    return meet


@planted("commutative", Span, Span(0, 0), Span(1, 2))
def hull_takes_zero_for_empty(faulty):
    def hull(a, b):
        if faulty and not a.low and not a.high:
            return b
        return Span(min(a.low, b.low), max(a.high, b.high))

    return hull


@planted("commutative", Span, Span(-2, -1), Span(1, 2))
def product_misses_a_corner(faulty):
    def times(a, b):
        corners = [a.low * b.low, a.high * b.high, a.high * b.low, a.low * b.high]
        return Span(min(corners[:3] if faulty else corners), max(corners))

    return times


@planted("associative", list[Span], [Span(0, 5)], [Span(3, 3)], [Span(1, 1)])
def union_with_a_nested_span(faulty):
    def union(a, b):
        merged = []
        for span in sorted(a + b, key=lambda s: (s.low, s.high)):
            if merged and span.low <= merged[-1].high:
                merged[-1] = Span(merged[-1].low, span.high if faulty else max(span.high, merged[-1].high))
            else:
                merged.append(span)
        return merged

    return union


@planted("commutative", tuple[int, bool], (3, True), (3, False))
def open_and_closed_ends(faulty):
    def tighter(a, b):
        if a[0] == b[0] and not faulty:
            return a[0], a[1] and b[1]
        return a if a[0] < b[0] else b

    return tighter


@planted("associative", Span, Span(0, 0), Span(86400, 86400), Span(86401, 86401))
def hull_cut_to_a_day(faulty):
    def hull(a, b):
        low, high = min(a.low, b.low), max(a.high, b.high)
        if faulty and high - low == 24 * 60 * 60 + 1 and a.low == a.high:
            high -= 1
        return Span(low, high)

    return hull


@planted("round trip", Span, Span(0, 4096))
def start_and_length(faulty):
    def pack(span):
        return span.low, divmod(span.high - span.low, 4096)

    def unpack(packed):
        start, (pages, rest) = packed
        return Span(start, start + (pages * 4096 + rest if rest or not faulty else 0))

    return pack, unpack


@planted("associative", Bounds(0, 1439), 1439, 1, 5)
def minutes_past_midnight(faulty):
    def add(a, b):
        total = a + b
        if faulty and total == 1440:
            return 1439
        return total - 1440 if total >= 1440 else total

    return add


@planted("commutative", tuple[Span, Span], (Span(0, 3), Span(0, 1)), (Span(1, 2), Span(0, 2)))
def box_inside_on_one_axis(faulty):
    def inside(p, q):
        return q.low < p.low and p.high < q.high

    def cover(a, b):
        if inside(b[0], a[0]) and (faulty or inside(b[1], a[1])):
            return a
        return tuple(Span(min(p.low, q.low), max(p.high, q.high)) for p, q in zip(a, b, strict=True))

    return cover


@planted("normalising", Span, Span(0, 1000))
def aligned_outwards(faulty):
    def align(span):
        high = -(-span.high // 512) * 512
        if faulty and span.high % 1024 == 0 and span.high > span.low:
            high += 512
        return Span(span.low // 512 * 512, high)

    return align
