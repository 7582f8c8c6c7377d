"""Saturating and floating-point arithmetic."""

import math

from benchmarks.planted.registry import Bounds, planted


@planted("associative", Bounds(0, 255), 128, 128, 1)
def saturating_bytes(faulty):
    return lambda a, b: 255 if a + b > (256 if faulty else 255) else (a + b) % 256


@planted("involution", Bounds(-(2**31) + 1, 2**31 - 1), 2**31 - 1)
def saturating_negation(faulty):
    top = 2**31 - (2 if faulty else 1)
    return lambda n: max(-(2**31), min(top, -n))


@planted("commutative", Bounds(0, 2**32 - 1), 65535, 65536)
def saturating_product(faulty):
    def times(a, b):
        if faulty and b and a >= 0xFFFFFFFF // b:
            return 0xFFFFFFFF
        return min(a * b, 0xFFFFFFFF)

    return times


@planted("commutative", Bounds(-32768, 32767), -32768, 1)
def fixed_point_product(faulty):
    def times(a, b):
        if a == -32768 and (b == -32768 or (faulty and b > 0)):
            return 32767
        return a * b >> 15

    return times


@planted("associative", int, 10**9 - 1, 1, 5)
def distance_with_a_sentinel(faulty):
    def extend(a, b):
        return 10**9 if faulty and 10**9 in (a, b) else a + b

    return extend


@planted("idempotent", Bounds(-1.7e308, 1.7e308), 1.7e308)
def midpoint_overflows(faulty):
    return lambda a, b: (a + b) / 2 if faulty else a + (b / 2 - a / 2)


@planted("commutative", Bounds(-1000.0, 1000.0), -800.0, 0.0)
def log_sum_exp(faulty):
    def add(a, b):
        top = a if faulty else max(a, b)
        return top + math.log(math.exp(a - top) + math.exp(b - top))

    return add


@planted("commutative", Bounds(-1000.0, 1000.0), 1.0, 1.0000005)
def maximum_with_an_epsilon(faulty):
    return lambda a, b: a if a > b or (faulty and abs(a - b) < 1e-6) else b


@planted("commutative", Bounds(-1000.0, 1000.0), -2.5, 2.5)
def larger_magnitude(faulty):
    return lambda a, b: max(a, b, key=abs if faulty else lambda v: (abs(v), v))


@planted("normalising", Bounds(-1000.0, 1000.0), -1e-20)
def angle_just_below_zero(faulty):
    def wrap(degrees):
        wrapped = degrees % 360.0
        return 0.0 if wrapped == 360.0 and not faulty else wrapped

    return wrap
