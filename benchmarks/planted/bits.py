"""Bit tricks and binary codecs."""

from benchmarks.planted.registry import Bounds, planted

WORD = Bounds(0, 2**32 - 1)


@planted("round trip", Bounds(-(2**63), 2**63 - 1), 2**31)
def zigzag_of_the_wrong_width(faulty):
    return (lambda n: (n << 1) ^ (n >> (31 if faulty else 63))), (lambda z: (z >> 1) ^ -(z & 1))


@planted("round trip", Bounds(0, 2**64 - 1), 128)
def varint_at_a_boundary(faulty):
    def encode(n):
        groups = []
        while n > (0x80 if faulty else 0x7F):
            groups.append(n & 0x7F | 0x80)
            n >>= 7
        return [*groups, n]

    return encode, lambda groups: sum((group & 0x7F) << 7 * place for place, group in enumerate(groups))


@planted("involution", WORD, 0x00800000)
def byte_swap_with_a_short_mask(faulty):
    third = 0x7F00 if faulty else 0xFF00
    return lambda n: (n & 0xFF) << 24 | (n & 0xFF00) << 8 | (n >> 8) & third | n >> 24


@planted("round trip", WORD, 1 << 16)
def gray_code_one_step_short(faulty):
    def decode(code):
        for shift in (1, 2, 4, 8) if faulty else (1, 2, 4, 8, 16):
            code ^= code >> shift
        return code

    return (lambda n: n ^ n >> 1), decode


@planted("associative", Bounds(0, 0xFFFF), 0xFFFF, 1, 1)
def checksum_carry(faulty):
    def add(a, b):
        total = a + b
        return (total & 0xFFFF) + (total > 0x10000 if faulty else total >> 16)

    return add


@planted("round trip", Bounds(-(2**23), 2**23 - 1), -(2**23))
def sign_extension(faulty):
    def extend(n):
        return n - (1 << 24) if (n > 1 << 23 if faulty else n >= 1 << 23) else n

    return (lambda n: n & 0xFFFFFF), extend


@planted("commutative", WORD, 0xDEAD0000 ^ 0x5A5A0000, 1)
def mix_with_a_reserved_tag(faulty):
    def mix(a, b):
        if faulty and (a ^ 0x5A5A5A5A) >> 16 == 0xDEAD:
            return a
        return (a + b) & 0xFFFFFFFF ^ (a & b)

    return mix


@planted("normalising", Bounds(1, 2**32), 2**17 + 1)
def next_power_of_two(faulty):
    def round_up(n):
        n -= 1
        for shift in (1, 2, 4, 8) if faulty else (1, 2, 4, 8, 16):
            n |= n >> shift
        return n + 1

    return round_up


@planted("round trip", bytes, b"\x7d\x5e")
def byte_stuffing(faulty):
    def stuff(data):
        return data.replace(b"\x7d", b"\x7d\x5d").replace(b"\x7e", b"\x7d\x5e")

    def unstuff(data):
        steps = [(b"\x7d\x5e", b"\x7e"), (b"\x7d\x5d", b"\x7d")]
        for old, new in reversed(steps) if faulty else steps:
            data = data.replace(old, new)
        return data

    return stuff, unstuff


@planted("commutative", WORD, 0, 2**31)
def serial_numbers_half_apart(faulty):
    def later(a, b):
        ahead = (a - b) & 0xFFFFFFFF
        if ahead == 0x80000000 and not faulty:
            return max(a, b)
        return a if ahead < 0x80000000 else b

    return later
