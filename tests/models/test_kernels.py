import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import sys
import numpy as np
from numba.core import event
from aiscast_models.kernels import inlined, kernel

@inlined
def twice(value):
    return 2 * value

@kernel()
def doubled(values):
    return np.array([twice(value) for value in values])

with event.install_recorder("numba:compile") as built:
    print(doubled(np.arange(3)), bool(built.buffer), "numba.np.arraymath" in sys.modules)
"""


def test_one_process_builds_a_kernel_and_the_others_load_it_without_the_compiler(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, tmp_path / "program.py"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    said = sorted(process.communicate()[0].strip() for process in processes)
    assert said == ["[0 2 4] False False"] * 2 + ["[0 2 4] True True"]
