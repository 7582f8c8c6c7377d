"""The `talg` command. A sub-command imports what it needs only when it runs, so that help is instant."""

import atexit
import gc
import importlib
import io
import os
import re
import sys
import traceback
import warnings

import typer

from instantiations.laws_cli import laws

_GROUPS = ("mipll", "regular", "miatt", "scenes", "collage")
_NO_MEMORY = re.compile("can't allocate memory|out of memory|bad_alloc")  # as torch says it


def application(group: str | None = None) -> typer.Typer:
    """The commands of one group, or all commands if `group` names none. Preparing the others would take time."""
    app = typer.Typer(
        help="Learning with template algebras.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [group] if group in _GROUPS else _GROUPS:
        app.add_typer(importlib.import_module(f"instantiations.{name}.cli").app, name=name)
    app.command()(laws)
    return app


class _Output(io.FileIO):
    """Standard output to a file or a pipe. A reader that leaves, as `head` does, changes nothing of the command."""

    lost = False

    def write(self, data: bytes) -> int:  # type: ignore[override]
        try:
            return len(data) if self.lost else super().write(data)
        except OSError as error:
            self.lost = True
            if isinstance(error, BrokenPipeError):
                return len(data)
            raise OSError(f"cannot write to standard output: {error.strerror}") from None


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 1 for a broken law or unsatisfiable examples, and 2 for bad input."""
    if sys.__stdout__ and sys.__stdout__ is sys.stdout and not os.isatty(1):
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_Output(1, "w", closefd=False)))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Loading torch or numba makes very many objects that never die, so collecting among them is wasted.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"note: {message}\n"
    try:
        try:
            arguments = sys.argv[1:] if arguments is None else arguments
            application(arguments[0] if arguments else None)(arguments, prog_name="talg")
        finally:
            print(end="", flush=True)
    except Exception as error:
        if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and _NO_MEMORY.search(str(error))):
            traceback.clear_frames(error.__traceback__)
            print("error: out of memory; give it less data at a time, or more memory", file=sys.stderr)
            sys.exit(2)
        from algebra import AlgebraError, Unsatisfiable

        if not isinstance(error, AlgebraError | OSError):
            raise
        named = isinstance(error, OSError) and error.filename
        print("error:", f"{error.filename}: {error.strerror}" if named else error, file=sys.stderr)  # type: ignore[union-attr]
        sys.exit(1 if isinstance(error, Unsatisfiable) else 2)
