"""Programming by example on the string problems of SyGuS-Comp, beside cvc5.

    python -m benchmarks.sygus FOLDER [--seconds 10] [--every 3] [--first 0] [--no-peer] [--terms]

FOLDER holds `.sl` files in version 1 of the format, such as those of `comp/2019/PBE_SLIA_Track` in the repository
SyGuS-Org/benchmarks. The operators are plain Python functions, and the library is told nothing else about them.
A problem counts as solved if the answer meets every example, which this file checks by itself for our terms.
"""

import argparse
import importlib.util
import multiprocessing
import operator
import re
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from algebra import Algebra, Bool, Const, Examples, Grammar, LimitError, Sort, Task, Term, TreeGrammar, Var, equal

String, Int = Sort("String"), Sort("Int")
SORTS = {"String": String, "Int": Int, "Bool": Bool}
OPERATORS: dict[
    str, tuple[Sort | None, Callable[..., Any]]
] = {  # with the result sort, unless the last argument has it
    "str.++": (String, operator.add),
    "str.replace": (String, lambda text, old, new: text.replace(old, new, 1)),
    "str.at": (String, lambda text, at: text[at : at + 1] if at >= 0 else ""),
    "str.substr": (String, lambda text, at, count: text[at : at + count] if at >= 0 and count > 0 else ""),
    "int.to.str": (String, lambda number: str(number) if number >= 0 else ""),
    "str.len": (Int, len),
    "str.to.int": (Int, lambda text: int(text) if text.isascii() and text.isdigit() else -1),
    "str.indexof": (Int, lambda text, part, start: text.find(part, start) if 0 <= start <= len(text) else -1),
    "str.prefixof": (Bool, lambda part, text: text.startswith(part)),
    "str.suffixof": (Bool, lambda part, text: text.endswith(part)),
    "str.contains": (Bool, lambda text, part: part in text),
    "+": (Int, operator.add),
    "-": (Int, operator.sub),
    "=": (Bool, operator.eq),
    "<=": (Bool, operator.le),
    ">=": (Bool, operator.ge),
    "and": (Bool, operator.and_),
    "or": (Bool, operator.or_),
    "not": (Bool, operator.not_),
    "ite": (None, lambda test, then, otherwise: then if test else otherwise),
}


def expressions(text: str) -> list[Any]:
    stack: list[list[Any]] = [[]]
    for token in re.findall(r'"(?:[^"]|"")*"|;[^\n]*|[()]|[^\s()]+', text):
        if token == "(":
            stack.append([])
        elif token == ")":
            stack[-2].append(stack.pop())
        elif not token.startswith(";"):
            stack[-1].append(token)
    return stack[0]


def literal(token: str) -> Any:
    if token.startswith('"'):
        return token[1:-1].replace('""', '"')
    return token == "true" if token in ("true", "false") else int(token)


class Problem:
    def __init__(self, path: Path) -> None:
        commands = expressions(path.read_text(encoding="utf-8"))
        _, self.name, self.parameters, self.result, self.rules = next(c for c in commands if c[0] == "synth-fun")
        self.constraints = [command for command in commands if command[0] in ("declare-var", "constraint")]
        equations = [command[1] for command in commands if command[0] == "constraint"]
        try:
            self.examples = [([*map(literal, call[1:])], literal(result)) for _, call, result in equations]
        except (ValueError, AttributeError):  # a specification by formulas, which counts as a failure of ours
            self.examples = []

    def ours(self, seconds: float) -> str | None:
        if not self.examples:
            return None
        algebra = Algebra()
        names = {name: Var(name, SORTS[sort]) for name, sort, *_ in self.parameters + self.rules}
        symbols: dict[Any, Any] = {}

        def term(expression: Any) -> Term:
            if isinstance(expression, str):
                if expression in names:
                    return names[expression]
                value = literal(expression)
                return Const(value, {str: String, int: Int, bool: Bool}[type(value)])
            head, args = expression[0], [*map(term, expression[1:])]
            sorts, (result, function) = [arg.sort for arg in args], OPERATORS[head]
            if (key := (head, *sorts)) not in symbols:
                name = f"{re.sub('[^a-z]', '', head) or function.__name__}{len(symbols)}"
                symbols[key] = algebra.define(name, sorts, result or sorts[-1], function)
            return symbols[key](*args)

        grammar = TreeGrammar({names[name]: [*map(term, sides)] for name, _, sides in self.rules})
        arguments, result = [names[name] for name, _ in self.parameters], Var("result", SORTS[self.result])
        hole = algebra.hole("f", [argument.sort for argument in arguments], result.sort, Grammar(grammar, arguments))
        columns = zip(*([*args, value] for args, value in self.examples), strict=True)
        examples = Examples(
            equal(hole(*arguments), result), dict(zip([*arguments, result], map(list, columns), strict=True))
        )
        try:
            found: Any = Task(algebra).fit(examples, seconds=seconds, progress=False).algebra["f"]
        except LimitError:
            return None
        right = found.term in grammar and all(found(*args) == value for args, value in self.examples)
        return f"{found.term.size} nodes: {found}" if right else None

    def version_2(self) -> str:
        renamed = {"int.to.str": "str.from_int", "str.to.int": "str.to_int"}

        def text(expression: Any) -> str:
            if isinstance(expression, list):
                return f"({' '.join(map(text, expression))})"
            return f"(- {expression[1:]})" if re.fullmatch(r"-\d+", expression) else renamed.get(expression, expression)

        function = ["synth-fun", self.name, self.parameters, self.result, [rule[:2] for rule in self.rules], self.rules]
        return "\n".join(map(text, [["set-logic", "ALL"], function, *self.constraints]))

    def by_cvc5(self, seconds: float) -> bool:
        """In a process of its own, which can be ended at the time limit. That counts from when cvc5 is loaded."""
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=run_cvc5, args=(self.version_2(), theirs))
        process.start()
        theirs.close()
        ours.recv()
        solved = ours.poll(seconds) and ours.recv()
        process.kill()
        process.join()
        return bool(solved)


def run_cvc5(text: str, pipe: Any) -> None:
    import cvc5

    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("sygus", "true")
    solver.setOption("incremental", "false")
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SYGUS_2_1, text, "problem")
    pipe.send("loaded")
    while not (command := parser.nextCommand()).isNull():
        command.invoke(solver, parser.getSymbolManager())
    pipe.send(solver.checkSynth().hasSolution())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--every", type=int, default=1, help="take every so many files")
    parser.add_argument("--first", type=int, default=0, help="the number of the first file")
    parser.add_argument("--no-peer", action="store_true", help="leave out cvc5")
    parser.add_argument("--terms", action="store_true", help="print the terms")
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.sl"))[options.first :: options.every]
    peer = not options.no_peer and importlib.util.find_spec("cvc5") is not None
    warnings.simplefilter("ignore")
    ours = theirs = 0
    for path in paths:
        problem, started = Problem(path), time.perf_counter()
        found = problem.ours(options.seconds)
        line = f"{path.stem[:45]:45} {'solved' if found else 'failed'} {time.perf_counter() - started:5.1f} s"
        ours += found is not None
        if peer:
            solved = problem.by_cvc5(options.seconds)
            theirs += solved
            line += "  cvc5 solved" if solved else "  cvc5 failed"
        print(f"{line}  {found}" if found and options.terms else line, flush=True)
    print(f"solved {ours} of {len(paths)}" + (f"; cvc5 solved {theirs}" if peer else ""))


if __name__ == "__main__":
    main()
