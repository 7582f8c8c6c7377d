"""The Python blocks of each page run in order, as one program, in an empty folder."""

import gzip
import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from algebra import Task

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "docs"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback gives the line of the page
        exec(compile(padding + block[1], str(page), "exec"), namespace)


def test_the_formula_program_computes_the_published_results(data):
    program = runpy.run_path(str(ROOT / "examples/formulas.py"))
    formulas = json.loads(gzip.decompress((data / "hwf/expr_test.json.gz").read_bytes()))
    reader = program["A"].fill(digit=int, sign=str)
    for length, (_, results) in zip((1, 3, 5, 7), program["load"](data / "hwf", "test"), strict=True):
        symbols = np.array([list(formula["expr"]) for formula in formulas if len(formula["expr"]) == length])
        assert Task(reader).value(program["examples"](symbols, results)) == 1
