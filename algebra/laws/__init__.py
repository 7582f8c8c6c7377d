"""Laws of algebras: state, check, measure and discover them."""

import importlib
from typing import Any

from algebra.laws.bundles import (
    field,
    group,
    lattice,
    lens,
    monoid,
    partial_order,
    ring,
    round_trip,
    semilattice,
    semiring,
    t_norm,
    total_order,
)
from algebra.laws.catalogue import (
    absorbing,
    absorption,
    associative,
    cancellative,
    commutative,
    congruence,
    de_morgan,
    distributive,
    equivalence,
    idempotent,
    identity,
    inverse,
    involution,
    monotone,
    symmetric,
)
from algebra.laws.checking import check
from algebra.laws.conforming import Conformance, conformance
from algebra.laws.discovery import Discovered, discover
from algebra.laws.homomorphisms import homomorphism
from algebra.laws.law import Law, Laws, equation, flatten, implication, inequality, parse
from algebra.laws.measuring import Violations, violations
from algebra.laws.plain import algebra_of
from algebra.laws.relabelling.counting import Relabellings, relabellings
from algebra.laws.testing import as_tests
from algebra.laws.values.kinds import between
from algebra.laws.verdict import Counterexample, Verdict
from algebra.syntax.connectives import AND, NOT, OR

__all__ = [
    "AND",
    "NOT",
    "OR",
    "Conformance",
    "Counterexample",
    "Discovered",
    "Law",
    "Laws",
    "Relabellings",
    "Verdict",
    "Violations",
    "absorbing",
    "absorption",
    "algebra_of",
    "as_tests",
    "associative",
    "between",
    "cancellative",
    "check",
    "commutative",
    "conformance",
    "congruence",
    "de_morgan",
    "discover",
    "distributive",
    "equation",
    "equivalence",
    "field",
    "flatten",
    "group",
    "homomorphism",
    "idempotent",
    "identity",
    "implication",
    "inequality",
    "inverse",
    "involution",
    "lattice",
    "lens",
    "monoid",
    "monotone",
    "parse",
    "partial_order",
    "relabellings",
    "ring",
    "round_trip",
    "semilattice",
    "semiring",
    "symmetric",
    "t_norm",
    "total_order",
    "violations",
]


def __getattr__(name: str) -> Any:
    if name == "strategies":  # loads Hypothesis
        return importlib.import_module("algebra.laws.strategies")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
