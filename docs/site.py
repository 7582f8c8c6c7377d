"""MkDocs hooks: the README as the first page, the files that the manual links to, and the generated reference."""

import importlib
import re
import sys
from pathlib import Path

import griffe
import typer
from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))
LINK = re.compile(r"\]\((?!https?:|#)([^)#\s]+)")
INLINE_CODE = re.compile(r"`[^`\n]+`")
PACKAGES = sorted(
    ".".join(stub.parent.relative_to(ROOT).parts)
    for top in ("algebra", "instantiations")
    for stub in (ROOT / top).rglob("__init__.pyi")
)


class FencedExamples(griffe.Extension):
    """Markdown would take the `>>>` of a docstring's example for a quotation."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^>>>.*(\n.+)*", r"```pycon\n\g<0>\n```", obj.docstring.value)


def public_names(package):
    module = importlib.import_module(package)
    return sorted({*dir(module), *module.__all__}, key=lambda name: (name.lower(), name))


def on_config(config):
    entry = next(entry for entry in config.nav if "Reference" in entry)
    entry["Reference"] = ["reference.md", "reference/commands.md", *(f"reference/{name}.md" for name in PACKAGES)]


def on_files(files, config):
    pages = {"index.md": (ROOT / "README.md").read_text("utf-8"), "reference/commands.md": commands()}
    for package in PACKAGES:
        names = [f"{package}.{name}" for name in public_names(package)]
        pages[f"reference/{package}.md"] = f"# {package}\n" + "".join(
            f"\n::: {n}\n" for n in names if n not in PACKAGES
        )
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in LINK.findall(page.read_text("utf-8")):
            target = (page.parent / link).resolve()
            if target.is_file() and target.parent != ROOT / "docs" and site_path(target) not in files.src_uris:
                files.append(linked_file(config, target))


def linked_file(config, path):
    """A program becomes a page of its own, and any other file is copied."""
    if path.suffix != ".py":
        return File.generated(config, site_path(path), abs_src_path=str(path))
    page = f"# {path.relative_to(ROOT).as_posix()}\n\n```python\n{path.read_text('utf-8')}```\n"
    return File.generated(config, site_path(path), content=page, inclusion=InclusionLevel.NOT_IN_NAV)


def on_page_markdown(markdown, page, **_):
    """Links are written for the repository, where the README is one folder above the pages."""
    if "/" in page.file.src_uri:  # It is generated from code.
        return markdown
    # In a table, GitHub needs a backslash before a bar even within code. MkDocs would show it.
    markdown = INLINE_CODE.sub(lambda code: code[0].replace(r"\|", "|"), markdown)
    folder = ROOT if page.file.src_uri == "index.md" else ROOT / "docs"
    return LINK.sub(lambda link: f"]({site_path((folder / link[1]).resolve())}", markdown)


def site_path(path):
    if path == ROOT / "README.md":
        return "index.md"
    if path.suffix == ".py":
        path = path.with_suffix(".md")
    return path.relative_to(ROOT / "docs" if path.is_relative_to(ROOT / "docs") else ROOT).as_posix()


def commands():
    from instantiations.cli import application

    def described(command, words):
        if hasattr(command, "commands"):
            return "".join(described(inner, f"{words} {name}") for name, inner in command.commands.items())
        return f"\n## {words}\n\n```text\n{command.get_help(typer.Context(command, info_name=words))}\n```\n"

    return "# Commands\n" + described(typer.main.get_command(application()), "talg")
