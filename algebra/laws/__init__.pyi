import algebra.syntax.connectives

from . import strategies as strategies
from .bundles import (
    field as field,
    group as group,
    lattice as lattice,
    lens as lens,
    monoid as monoid,
    partial_order as partial_order,
    ring as ring,
    round_trip as round_trip,
    semilattice as semilattice,
    semiring as semiring,
    t_norm as t_norm,
    total_order as total_order,
)
from .catalogue import (
    absorbing as absorbing,
    absorption as absorption,
    associative as associative,
    cancellative as cancellative,
    commutative as commutative,
    congruence as congruence,
    de_morgan as de_morgan,
    distributive as distributive,
    equivalence as equivalence,
    idempotent as idempotent,
    identity as identity,
    inverse as inverse,
    involution as involution,
    monotone as monotone,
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
from .testing import as_tests as as_tests
from .values.kinds import between as between
from .verdict import Counterexample as Counterexample, Verdict as Verdict

AND = algebra.syntax.connectives.AND
NOT = algebra.syntax.connectives.NOT
OR = algebra.syntax.connectives.OR
