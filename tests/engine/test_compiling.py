"""numba as users meet it: in notebooks, on read-only installs, and beside their own code."""

import os
import subprocess
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import sysid_workbench as wb
from sysid_workbench import plugin_api as api

SLOPE = 1.0


def scaled(x, p, c, out):
    out[0] = 1.0
    for i in range(len(x)):
        out[1 + i] = SLOPE * x[i]


@dataclass(frozen=True)
class Scaled:
    kind = "local_model"
    name = "scaled"

    def features(self, phi):
        return np.c_[np.ones(len(phi)), SLOPE * phi]

    def kernel(self, n_regressors):
        return api.Kernel(scaled)


@api.compiled
def total(x):
    return SLOPE * x.sum()


def test_compiled_code_follows_a_changed_constant(monkeypatch):
    recipe = wb.MultiModel(na=0, nb=1, nk=0, n_models=1, local_model=Scaled())
    for slope in (1.0, 3.0, 1.0):
        monkeypatch.setitem(globals(), "SLOPE", slope)
        assert recipe.from_coefficients([[0, 1]]).simulate([0.5], [])[0, 0] == 0.5 * slope
        assert total(np.ones(2)) == 2 * slope


def run(folder, code, **environment):
    command = [sys.executable, "-c", f"import numpy as np, sysid_workbench as wb\n{code}"]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_change_in_a_callees_file_is_compiled(tmp_path):
    (tmp_path / "caller.py").write_text(
        "from callee import gain\ndef forward(x, p, c, out):\n    out[0] = gain(x[0])\n"
    )
    code = (
        "import ctypes, caller\nfrom sysid_workbench.engine.kernel import address, call_row\n"
        "x, out = np.ones(1), np.zeros(1)\nrow = np.array(call_row(0, [x, x, x, out]))\n"
        "ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address(caller.forward))(row[1:].ctypes.data)\n"
        "print(out[0])"
    )
    for factor in (2.0, 30.0):
        (tmp_path / "callee.py").write_text(
            "from sysid_workbench.plugin_api import kernel_helper\n"
            f"@kernel_helper\ndef gain(x):\n    return {factor} * x\n"
        )
        assert float(run(tmp_path, code)) == factor


FIT = """
data = wb.examples.tanks.record()[:60]
model = wb.MultiModel(n_models=2, trainer=wb.trainer("lm", iterations=2)).fit(data)
print(model.update(data).simulate(data.u)[-1, 0], model.linearize().gains[0, 0])
"""


@pytest.mark.slow
def test_it_fits_with_the_compiler_off(tmp_path):
    expected = np.array(run(tmp_path, FIT).split(), float)
    found = np.array(run(tmp_path, FIT, NUMBA_DISABLE_JIT="1").split(), float)
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.slow
def test_it_fits_where_no_cache_can_be_written(tmp_path):
    """File modes do not bind a superuser, so numba's own test of a folder is made to fail."""
    refuse = (
        "from numba.core import caching\ndef refuse(self): raise PermissionError\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
    )
    assert run(tmp_path, refuse + FIT) == run(tmp_path, FIT)


def test_the_users_own_generated_function_compiles():
    import numba
    import sympy

    wb.MultiModel(n_models=1).fit(wb.examples.gas_furnace())
    x = sympy.Symbol("x")
    assert numba.njit(sympy.lambdify(x, x**2, "math"))(3.0) == 9.0


@pytest.mark.slow
def test_overlapping_fits_give_blas_its_threads_back():
    data, events = wb.examples.gas_furnace(), [threading.Event() for _ in range(3)]
    wb.MultiModel(n_models=1).fit(data)

    def meet(mine, other):
        return lambda share, text: (events[mine].set(), events[other].wait(20))

    def second():
        events[0].wait(20)
        wb.MultiModel(n_models=1).fit(data, meet(1, 2))

    with threadpool_limits(2, "blas"):
        before, thread = threadpool_info(), threading.Thread(target=second)
        thread.start()
        wb.MultiModel(n_models=1).fit(data, meet(0, 1))  # The first to start ends first.
        events[2].set()
        thread.join()
        assert threadpool_info() == before
