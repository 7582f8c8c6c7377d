"""What the commands write, and where."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from instantiations.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("masks/a", "masks/b", "images"):
        os.makedirs(name)
        Image.new("L", (4, 4)).save(f"{name}/x.png")
    Path("bags.csv").write_text("images/x.png,images/x.png,3\n")
    Path("labels.csv").write_text("item,a\x1b,$b^$\n<i>\x01,0,1\n=1,1,1\n")
    Path("predicted.csv").write_text("item,label\n<i>\x01,0\n=1,0\n")
    Path("sigma.py").write_text("def f(a, b): return a + b")
    os.mkfifo("pipe")


def status(command):
    with pytest.raises(SystemExit) as ended:
        main(command.split())
    return ended.value.code


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mipll fit bags.csv --operator sum --plot images/x.png", "also the input"),
        ("mipll fit bags.csv --operator sigma.py:f --out sigma.py", "also the input"),
        ("miatt evaluate images masks --plot masks/b/x.png", "also the input"),
        ("miatt fit masks --features images --out images/x.png", "also the input"),
        ("miatt evaluate predicted.csv labels.csv --failures a.svg --plot ./a.svg", "the same name"),
        ("scenes demo --out a.png --plot a.png", "the same name"),
        ("collage demo --examples masks", "it is a folder"),
        ("regular demo --out pipe", "not a plain file"),
    ],
)
def test_an_output_that_would_do_harm_is_refused(command, message, folder, capsys):
    assert status(command) == 2 and message in capsys.readouterr().err


def test_control_characters_reach_neither_a_plot_nor_the_terminal(folder, capsys):
    assert status("miatt evaluate predicted.csv labels.csv --plot a.svg") == 0
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg") and r"a\x1b" in capsys.readouterr().out


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs /dev/full")
def test_standard_output_that_is_full_or_closed():
    def run(output):
        code = "from instantiations.cli import main; main(['--help'])"
        ended = subprocess.run([sys.executable, "-c", code], stdout=output, stderr=subprocess.PIPE, check=False)
        os.close(output)
        return ended.returncode, ended.stderr.decode()

    reading, writing = os.pipe()
    os.close(reading)
    assert run(writing) == (0, "")
    message = "error: cannot write to standard output: No space left on device\n"
    assert run(os.open("/dev/full", os.O_WRONLY)) == (2, message)
