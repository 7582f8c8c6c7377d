import json

import pytest

from instantiations.cli import main

SOURCE = """from algebra import Algebra, Sort, Task
N = Sort("N", type=int)
A = Algebra()
A.define("add", [N, N], N, lambda a, b: a + b)
task = Task(A)
print("noise")
def most(a: int, b: int): return max(a, b)
def stuck(a: int):
    while a == 1: pass
    return a
"""


@pytest.fixture
def talg(tmp_path, capsys):
    (tmp_path / "sums.py").write_text(SOURCE)

    def run(name, *options):
        with pytest.raises(SystemExit) as exit:
            main(["laws", f"{tmp_path / 'sums.py'}:{name}", *options])
        return exit.value.code, *capsys.readouterr()

    return run


def test_listing(talg):
    status, out, err = talg("A")
    assert status == 0 and "add is associative" in out and "N: integers" in out and "noise" in err
    status, out, _ = talg("task", "--json", "--values", "N=-1.0..1.0", "--tolerance", "0", "--size", "3")
    assert status == 0 and [law["law"] for law in json.loads(out)["laws"]] == [
        "add[x, y] = add[y, x]",
        "add[0.0, x] = x",
    ]


def test_checking(talg):
    assert talg("A", "--check", "x <= add[x, y]", "--values", "N=0..")[0] == 0
    status, out, _ = talg("A", "--check", "x <= add[x, y]")
    assert status == 1 and "at x = 0, y = -1" in out


@pytest.mark.parametrize(
    "arguments", [["N"], ["B"], ["A", "--check", "add[x"], ["A", "--values", "M=int"], ["A", "--values", "N=5..x"]]
)
def test_bad_input(talg, arguments):
    status, out, err = talg(*arguments)
    assert (status, out, err.count("error:")) == (2, "", 1)


def test_a_plain_function_and_a_call_that_never_returns(talg):
    assert "most is idempotent" in talg("most", "--size", "1")[1]
    status, out, _ = talg("stuck", "--check", "stuck[x] = x")
    assert status == 1 and "stuck(1) had not returned" in out
