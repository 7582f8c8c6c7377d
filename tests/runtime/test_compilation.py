import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from algebra import jit

print(jit()(lambda n: np.empty(n))(3).shape, "numba.np.arraymath" in sys.modules)
print(jit()(lambda x: x + 1)(1.5 if sys.argv[1:] else 1))
"""


def test_a_cached_kernel_runs_without_the_compiler_which_still_works_afterwards(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    first, second = (subprocess.check_output([sys.executable, program, *more], text=True) for more in ([], ["float"]))
    assert (first, second) == ("(3,) True\n2\n", "(3,) False\n2.5\n")
