import algebra.syntax.connectives

from . import strategies as strategies
from .bundles import (
    field as field,
    group as group,
    lattice as lattice,
    lens as lens,
    monoid as monoid,
    ring as ring,
    round_trip as round_trip,
    semilattice as semilattice,
    semiring as semiring,
    t_norm as t_norm,
)
from .catalogue import (
    absorbing as absorbing,
    absorption as absorption,
    associative as associative,
    cancellative as cancellative,
    commutative as commutative,
    de_morgan as de_morgan,
    distributive as distributive,
    idempotent as idempotent,
    identity as identity,
    inverse as inverse,
    involution as involution,
    symmetric as symmetric,
)
from .checking import check as check
from .conforming import Conformance as Conformance, conformance as conformance
from .discovery import Discovered as Discovered, discover as discover
from .homomorphisms import homomorphism as homomorphism
from .law import (
    Law as Law,
    Laws as Laws,
    equation as equation,
    flatten as flatten,
    implication as implication,
    inequality as inequality,
    parse as parse,
)
from .measuring import Violations as Violations, violations as violations
from .plain import algebra_of as algebra_of
from .relabelling.counting import Relabellings as Relabellings, relabellings as relabellings
from .relations import (
    congruence as congruence,
    equivalence as equivalence,
    monotone as monotone,
    partial_order as partial_order,
    total_order as total_order,
)
from .testing import as_tests as as_tests
from .values.kinds import between as between
from .verdict import Counterexample as Counterexample, Verdict as Verdict

AND = algebra.syntax.connectives.AND
"""The symbol of `a & b` in an algebra's logic, for laws about that connective."""
NOT = algebra.syntax.connectives.NOT
"""The symbol of `~a` in an algebra's logic, for laws about that connective."""
OR = algebra.syntax.connectives.OR
"""The symbol of `a | b` in an algebra's logic, for laws about that connective."""
