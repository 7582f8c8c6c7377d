"""Rewriting a rule of transitivity so that it is cheap to ground."""

from algebra.syntax.rules import Predicate, Program, Rule, strata


def with_linear_closures(program: Program) -> Program:
    """The same relations, with `p[a, c] :- p[a, b], p[b, c]` taking one step at a time.

    That needs a factor of the number of objects fewer ground rules, and their equations can be solved by elimination.
    """
    changed = dict(program)
    for predicate, rules in program.items():
        closing = [rule for rule in rules if _is_transitivity(rule)]
        others = [rule for rule in rules if rule not in closing]
        if closing and strata(program, predicate)[-1] == [predicate] and all(predicate not in r.uses for r in others):
            step = Predicate(f"one step of {predicate.name}", predicate.arguments, predicate.result, predicate.given)
            a, c = closing[0].head.args[:2]
            (b,) = set(closing[0].variables) - {a, c}
            changed[step] = [Rule(step(*rule.head.args), rule.conditions) for rule in others]
            changed[predicate] = [
                Rule.of(predicate(a, c), step(a, c)),
                Rule.of(predicate(a, c), predicate(a, b), step(b, c)),
            ]
    return changed


def _is_transitivity(rule: Rule) -> bool:
    predicate = rule.predicate
    if predicate.places != 2 or len(rule.variables) != 3 or len(rule.conditions) != 2:
        return False
    (a, c), middle = rule.head.args[:2], set(rule.variables).difference(rule.head.args)
    if len(middle) != 1 or {*predicate.arguments[:2]} != {variable.sort for variable in rule.variables}:
        return False
    (b,) = middle
    return len({a.sort, b.sort, c.sort}) == 1 and {*rule.conditions} == {predicate(a, b), predicate(b, c)}
