"""Amounts, prices and accounts."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from benchmarks.planted.registry import Bounds, planted


@dataclass(frozen=True)
class Money:
    amount: Decimal


@dataclass(frozen=True)
class Price:
    units: int
    cents: int

    def __post_init__(self):
        if not 0 <= self.cents < 100:
            raise ValueError("cents run from 0 to 99")


@planted("associative", Money, Money(Decimal("0.004")), Money(Decimal("0.004")), Money(Decimal("0")))
def rounded_at_each_sum(faulty):
    return lambda a, b: Money(round(a.amount + b.amount, 2) if faulty else a.amount + b.amount)


@planted("associative", Price, Price(0, 50), Price(0, 50), Price(0, 1))
def carry_at_a_hundred_cents(faulty):
    def add(a, b):
        cents = a.cents + b.cents
        carry = cents > 100 if faulty else cents >= 100
        return Price(a.units + b.units + carry, cents % 100)

    return add


@planted("round trip", int, -5)
def sign_of_small_debts(faulty):
    def show(cents):
        return f"{'-' if cents < 0 else ''}{abs(cents) // 100}.{abs(cents) % 100:02d}"

    def read(text):
        units, cents = text.split(".")
        negative = int(units) < 0 if faulty else units.startswith("-")
        return (abs(int(units)) * 100 + int(cents)) * (-1 if negative else 1)

    return show, read


@planted("round trip", Bounds(0, 10**12), 29)
def cents_through_a_float(faulty):
    return (lambda cents: cents / 100), (lambda units: int(units * 100) if faulty else round(units * 100))


@planted("round trip", Bounds(0, 10**12), 1_000_000_000)
def thousands_separators(faulty):
    return (lambda amount: f"{amount:,}"), (lambda text: int(text.replace(",", "", 2 if faulty else -1)))


@planted("associative", dict[str, int], {"a": 1}, {"a": -1}, {"b": 0})
def settled_accounts_dropped(faulty):
    def add(a, b):
        if faulty and not a:
            return b
        totals = {name: a.get(name, 0) + b.get(name, 0) for name in a.keys() | b.keys()}
        return {name: total for name, total in totals.items() if total}

    return add


@planted("commutative", int, 1_250_000, 1)
def fee_on_one_band(faulty):
    def fee(cents):
        return 25 if cents // 10_000 == 125 else 0

    return lambda a, b: a + b - fee(a) - (0 if faulty else fee(b))


@planted("associative", Bounds(Fraction(0), Fraction(1)), Fraction(9, 10), Fraction(1, 2), Fraction(1, 10))
def stacked_discounts(faulty):
    def stack(a, b):
        total = a + b - a * b
        return Fraction(1) if faulty and Fraction(95, 100) <= a < Fraction(96, 100) else total

    return stack


@planted("round trip", Bounds(0, 10**9), 11)
def instalments_lose_a_cent(faulty):
    def split(total):
        share, rest = divmod(total, 12)
        return [share + (month < (min(rest, 10) if faulty else rest)) for month in range(12)]

    return split, sum


@planted("commutative", tuple[int, str], (0, "EUR"), (0, "USD"))
def zero_in_two_currencies(faulty):
    def add(a, b):
        if a[1] == b[1]:
            return a[0] + b[0], a[1]
        if a[0] == 0 and (faulty or b[0] != 0):
            return b
        return a if b[0] == 0 and a[0] != 0 else (0, "")

    return add
