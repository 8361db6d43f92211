"""`python -m afarray run`, and `%load_ext afarray`."""

import numpy as np
from support import run_python

SCRIPT = """\
import sys
import numpy as np
import numpy.linalg as la
from numpy import *
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import default_rng
import helper, scipy.linalg

print(sys.argv[1:], __name__, np.__name__, la.__name__, helper.numpy.__name__)
print(scipy.linalg._basic.np.__name__, type(zeros(2)), type(default_rng().random(2)))
x = np.ones(2**18) * 2
print(np.trim_zeros(x).shape, sliding_window_view(x, 3).shape)
print((x * x).sum())
sys.exit(3)
"""


def test_only_the_users_own_code_gets_the_namespace(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "helper.py").write_text("import numpy.fft")
    command = "-m", "afarray", "run", "--profile", tmp_path / "script.py", "--profile", "x"
    done = run_python(*command, AF_BACKEND="cpu")
    assert done.returncode == 3, done.stderr
    assert done.stdout.splitlines() == [
        "['--profile', 'x'] __main__ afarray.mutable afarray.mutable.linalg afarray.mutable",
        "numpy <class 'afarray.mutable.ndarray'> <class 'afarray.mutable.ndarray'>",
        "(262144,) (262142, 3)",
        "1048576.0",
    ]
    rows = {row[6]: row[1:4] for row in map(str.split, done.stderr.splitlines()[1:-2])}
    assert [rows[f"script.py:{n}"] for n in (12, 13)] == [["0", "1", "1"], ["2", "0", "1"]]


def test_a_missing_script_is_an_error():
    done = run_python("-m", "afarray", "run", "absent.py")
    assert done.returncode == 2 and "there is no file 'absent.py'" in done.stderr


def test_the_extension(need):
    need("notebook")
    cell = "%load_ext afarray\nimport numpy as np\nx = np.zeros(2); x[0] = 1; print(np.__name__, x)"
    shell = f"import IPython; IPython.InteractiveShell.instance().run_cell({cell!r})"
    done = run_python("-c", shell, AF_BACKEND="cpu")
    assert done.stdout.strip() == f"afarray.mutable {np.array([1.0, 0])}", done.stderr
