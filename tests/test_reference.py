"""Every public name is documented, and the examples in docstrings run."""

import ast
import doctest
import importlib
import inspect
import itertools
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCES = [path for top in ("algebra", "instantiations") for path in sorted((ROOT / top).rglob("*.py"))]


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def docstrings_of_values(path):
    """The strings that follow assignments, which doctest does not find."""
    for before, after in itertools.pairwise(ast.parse(path.read_text("utf-8")).body):
        if isinstance(before, ast.Assign) and isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant):
            yield f"line {after.lineno}", after.value.value


PACKAGES = [module_of(path) for path in SOURCES if path.with_suffix(".pyi").exists()]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_function_and_class_has_an_example(package):
    module = importlib.import_module(package)
    public = {name: getattr(module, name) for name in dir(module)}
    documented = {name: value for name, value in public.items() if inspect.isclass(value) or inspect.isfunction(value)}
    assert [name for name, value in documented.items() if ">>>" not in (value.__doc__ or "")] == []


@pytest.mark.parametrize("module", [module_of(path) for path in SOURCES if ">>>" in path.read_text("utf-8")])
def test_the_examples_in_docstrings_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported = importlib.import_module(module)
    imported.__test__ = dict(docstrings_of_values(Path(imported.__file__)))
    outcome = doctest.testmod(imported, optionflags=doctest.ELLIPSIS)
    assert outcome.failed == 0


def test_importing_every_name_with_a_star_loads_no_torch():
    program = "import sys; from algebra import *; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
