"""How many planted faults each checker finds, and whether it passes the correct versions.

python -m benchmarks.faults                  # ours, on the faulty and the correct versions
python -m benchmarks.faults --faulty-only --checker hypothesis --seconds 5
python -m benchmarks.faults --faulty-only --checker crosshair --seconds 5

A fault counts as found if that took no more than `--seconds` of CPU time, and the counterexample breaks the law as
`planted/registry.py` states it. The peers draw from the same types, and run until they find one or the time is up.
"""

import argparse
import dataclasses
import random
import time
import typing
from decimal import Decimal
from fractions import Fraction

from algebra import laws
from benchmarks.planted import PLANTED, Bounds

STATED = {
    "commutative": laws.commutative,
    "associative": laws.associative,
    "idempotent": laws.idempotent,
    "normalising": laws.idempotent,
    "involution": laws.involution,
    "round trip": lambda pair: laws.round_trip(*pair),
}


class TimeIsUp(BaseException):
    pass


def ours(case, operator, options):
    values = laws.between(*case.values) if isinstance(case.values, Bounds) else case.values
    verdict = laws.check(STATED[case.law](operator), values=values, seed=options.seed)
    if verdict.counterexample:
        return tuple(verdict.counterexample.values()), "found"
    return None, verdict.how if verdict.holds else "undecided"


def strategy_for(values):
    """What an engineer would write: the type's own strategy, with finite decimals and only valid objects."""
    from hypothesis import reject
    from hypothesis import strategies as st

    def valid(kind, fields):
        try:
            return kind(*fields)
        except ValueError:
            reject()

    if isinstance(values, Bounds):
        return {int: st.integers, float: st.floats, Fraction: st.fractions}[type(values.low)](*values)
    if values is Decimal:
        return st.decimals(-10_000, 10_000, places=3)
    if dataclasses.is_dataclass(values):
        fields = st.tuples(*(strategy_for(field.type) for field in dataclasses.fields(values)))
        return fields.map(lambda drawn: valid(values, drawn))
    inner = typing.get_args(values)
    if not any(map(dataclasses.is_dataclass, inner)):
        return st.from_type(values)
    return {list: st.lists, tuple: st.tuples}.get(typing.get_origin(values), st.one_of)(*map(strategy_for, inner))


def peer(case, operator, options):
    import hypothesis
    from hypothesis import strategies as st

    deadline = time.process_time() + options.seconds

    def breaks(args):
        if time.process_time() > deadline:
            raise TimeIsUp
        return not case.obeys(operator, *args)

    settings = hypothesis.settings(
        backend=options.checker, max_examples=10**9, database=None, deadline=None, phases=[hypothesis.Phase.generate]
    )
    drawn = st.tuples(*[strategy_for(case.values)] * len(case.witness))
    try:
        return hypothesis.find(drawn, breaks, settings=settings, random=random.Random(options.seed)), "found"
    except (TimeIsUp, hypothesis.errors.HypothesisException):
        return None, "sampled"


def measure(case, faulty, options):
    operator, began = case.make(faulty), time.process_time()
    found, outcome = (ours if options.checker == "ours" else peer)(case, operator, options)
    seconds = time.process_time() - began
    if found is not None and case.obeys(operator, *found):
        outcome = "spurious"
    elif found is not None and faulty and seconds > options.seconds:
        outcome = "late"
    return outcome, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checker", choices=["ours", "hypothesis", "crosshair"], default="ours")
    parser.add_argument("--seconds", type=float, default=5, help="of CPU time, for one law")
    parser.add_argument("--faulty-only", action="store_true")
    parser.add_argument("--only", nargs="*", help="names of operators or of areas")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cases = [case for case in PLANTED if not options.only or {case.name, case.area} & {*options.only}]
    rows = []
    for case in cases:
        rows.append([measure(case, faulty, options) for faulty in ([True] if options.faulty_only else [True, False])])
        print(f"{case.area:11}{case.name:34}", *(f"{how:10}{took:5.2f} s " for how, took in rows[-1]), flush=True)
    faulty, *correct = ([how for how, _ in column] for column in zip(*rows, strict=True))
    print(f"{faulty.count('found')} of {len(cases)} faults found, {faulty.count('symbolic')} false proofs")
    for outcomes in correct:
        passed = outcomes.count("symbolic") + outcomes.count("sampled")
        print(f"{passed} correct versions passed, {outcomes.count('symbolic')} of them proved")
    times = [took for row in rows for _, took in row]
    print(f"{sum(times):.1f} s of CPU time in all, {max(times):.2f} s at most")


if __name__ == "__main__":
    main()
