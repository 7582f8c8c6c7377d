"""The reference lists just what exists, and the manual's links lead somewhere."""

import importlib
import json
import re
from pathlib import Path

import pytest
import typer

from instantiations.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("notebooks/*.ipynb"))]
PACKAGES = [
    ".".join(path.parent.relative_to(ROOT).parts)
    for top in ("algebra", "instantiations")
    for path in sorted((ROOT / top).rglob("__init__.py"))
    if "__all__" in path.read_text("utf-8")
]
UNLISTED = {  # public, but `import *` must load neither Hypothesis nor torch
    "algebra.laws": ["strategies"],
    "algebra": ["Callback", "Standardise", "TaskLoss", "TrainedModule", "Trainer"],
}


def listed(heading):
    section = (ROOT / "docs/reference.md").read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^\| \[`(.+?)`\]\(.+?\) \| \S", section, re.MULTILINE)


def commands(command, words):
    if not hasattr(command, "commands"):
        return [words]
    return [found for name, own in command.commands.items() for found in commands(own, f"{words} {name}")]


def prose(page):
    text = page.read_text("utf-8")
    if page.suffix == ".ipynb":
        return "\n".join("".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "markdown")
    return re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"\]\(.*?\)", "]", prose(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_has_a_line(package):
    module = importlib.import_module(package)
    names = [*module.__all__, *UNLISTED.get(package, ())]
    assert sorted(listed(f"`{package}`")) == sorted(names)
    assert [name for name in names if not hasattr(module, name)] == []


def test_every_command_has_a_line():
    named = [" ".join(filter(str.islower, line.split())) for line in listed("Commands")]
    assert sorted(named) == sorted(commands(typer.main.get_command(app), "talg"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`.*?`", "", prose(page))):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken
