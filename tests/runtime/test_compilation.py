import subprocess
import sys

CALLEE = """
from algebra import jit
STEP = {step}
@jit()
def grow(n):
    return further_down(n)
@jit()
def further_down(n):
    return n * {factor}
"""
CALLER = """
from algebra import jit
from callee import STEP, grow
@jit()
def caller(n):
    return grow(n) + STEP
print(caller(10), sum(caller.stats.cache_hits.values()))
"""


def test_a_kernel_is_cached_until_a_kernel_or_constant_of_another_file_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)

    def run(factor, step):
        (tmp_path / "callee.py").write_text(CALLEE.format(factor=factor, step=step))
        return subprocess.check_output([sys.executable, "-B", tmp_path / "caller.py"], text=True).split()

    assert [run(2, 1), run(2, 1), run(3, 1), run(3, 2)] == [["21", "0"], ["21", "1"], ["31", "0"], ["32", "0"]]
