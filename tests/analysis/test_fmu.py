"""Models as FMUs, against FMI 2.0.5."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from zipfile import ZipFile

import fmpy
import numpy as np
import pytest
from fmpy import fmi2
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu

import sysid_workbench as wb

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning"),
    pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler is installed"),
]
U = np.random.default_rng(0).uniform(0, 10, (200, 1))


def lag(sample_time=1.0, nk=1, pole=0.8, **options):
    """y[k] = 0.8·y[k-1] + 0.2·u[k-nk]."""
    recipe = wb.MultiModel(na=1, nb=1, nk=nk, n_models=1)
    return recipe.from_coefficients([[0, pole, 0.2]], sample_time=sample_time, **options)


def fitted_lag(**clock):
    """The same plant, from a log."""
    data = wb.Dataset(U, lag().simulate(U), **clock)
    return wb.MultiModel(na=1, nb=1, n_models=1, structure="narx").fit(data)


def unpacked(model, folder, start=None):
    model.export_fmu(path := folder / "my plant.fmu", start)
    assert validate_fmu(str(path)) == []
    unit = Path(fmpy.extract(path, folder / "unit"))
    # On ARM too, FMPy looks in the folder of x86.
    next((unit / "binaries").iterdir()).rename(unit / "binaries" / fmpy.platform)
    return str(unit)


class Tool:
    """Calls a unit in the standard's order, and keeps what it logs."""

    def __init__(self, folder):
        self.about, self.log = fmpy.read_model_description(folder), []
        self.inputs, self.outputs = (
            [v.valueReference for v in self.about.modelVariables if v.causality == causality]
            for causality in ("input", "output")
        )
        self.callbacks = fmi2.fmi2CallbackFunctions()
        self.callbacks.logger = fmi2.fmi2CallbackLoggerTYPE(self._note)
        self.unit = fmi2.FMU2Slave(
            guid=self.about.guid,
            unzipDirectory=folder,
            modelIdentifier="my_plant",
            instanceName="left tank",
        )
        self.unit.instantiate(callbacks=self.callbacks)

    def _note(self, environment, instance, status, category, message):
        self.log.append((instance.decode(), category.decode(), message.decode()))

    def begin(self, u, time=10.0, stop=None):
        self.unit.reset()
        self.unit.setupExperiment(startTime=time, stopTime=stop)
        self.unit.enterInitializationMode()
        self.unit.setReal(self.inputs, u)
        self.unit.exitInitializationMode()
        self.time = time

    def read(self):
        return self.unit.getReal(self.outputs)

    def step(self, u, step):
        self.unit.setReal(self.inputs, u)
        self.unit.doStep(self.time, step)
        self.time += step
        return self.read()

    def run(self, u, steps, time=10.0):
        """The outputs at the start, and after each row of inputs but the last."""
        self.begin(u[0], time)
        return np.array([self.read(), *map(self.step, u[:-1], np.broadcast_to(steps, len(u) - 1))])


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return unpacked(lag(), tmp_path_factory.mktemp("plain"))


@pytest.fixture
def tool(plain):
    return Tool(plain)


def assert_equal(a, b):
    np.testing.assert_allclose(a, b, rtol=0, atol=1e-8, equal_nan=False)


def test_an_fmu_simulates_as_the_model_does(family, tmp_path):
    model, test = family
    tool = Tool(unpacked(model, tmp_path))
    assert [v.name for v in tool.about.modelVariables] == [*model.inputs, *model.outputs]
    y = tool.run(np.repeat(test.u, 3, axis=0), (model.sample_time or 1.0) / 3)
    for part in range(any(output.dependencies for output in tool.about.outputs), 3):
        assert_equal(y[part::3], model.simulate(test.u))


def test_fmpy_runs_an_fmu_by_itself(physical, tmp_path):
    model, test = physical
    folder = unpacked(model, tmp_path)
    table = np.rec.fromarrays([4.0 * np.arange(150), test.u[:, 0]], names=["time", "pump"])
    result = fmpy.simulate_fmu(folder, stop_time=596.0, input=table)
    assert_equal(result["level"], model.simulate(test.u)[:, 0])
    about = fmpy.read_model_description(folder)
    assert about.modelVariables[1].unit == "cm"
    assert about.outputs[0].dependencies == []


def test_the_start_is_fixed_when_initialisation_ends(tool):
    tool.begin([2.0])
    assert_equal([tool.read(), tool.step([8.0], 1.0), tool.step([8.0], 1.0)], [[2], [3.2], [4.16]])


def test_outputs_follow_the_inputs_during_initialisation(tool):
    tool.unit.setupExperiment(startTime=0.0)
    tool.unit.enterInitializationMode()
    for u in (2.0, 5.0):
        tool.unit.setReal([0], [u])
        assert_equal(tool.read(), [u])


def test_a_direct_input_shows_one_step_of_the_tool_later(tmp_path):
    model = lag(nk=0)
    tool, y = Tool(unpacked(model, tmp_path)), model.simulate(U)
    assert [v.name for v in tool.about.outputs[0].dependencies] == ["u"]
    assert_equal(tool.run(U, 1.0)[1:], 0.8 * y[:-1] + 0.2 * U[:-1])
    assert_equal(tool.run(np.repeat(U, 10, axis=0), 0.1)[1::10], y)
    # Some tools read after setting, although the standard forbids it.
    tool.begin([2.0])
    tool.unit.setReal([0], [8.0])
    assert_equal(tool.read(), [3.2])


def test_only_the_direct_inputs_are_declared(coupled, tmp_path):
    model = wb.MultiModel(na=1, nb=1, nk=(1, 0), n_models=1, structure="narx").fit(coupled())
    about = fmpy.read_model_description(unpacked(model, tmp_path))
    assert [[v.name for v in y.dependencies] for y in about.outputs] == [["u2"], ["u2"]]


def test_a_sensor_that_does_not_read_the_input_is_not_direct(tmp_path):
    equations = "variable u, x, y: -inf 0 inf\nconstant k: 0 inf\nd(x) = k*(u - x)\ny = 2*x"
    data = wb.Dataset(U, 2 * lag().simulate(U), 1.0, held=True)
    model = wb.GreyBoxModel(equations, restarts=1).fit(data)
    assert fmpy.read_model_description(unpacked(model, tmp_path)).outputs[0].dependencies == []


def test_an_fmu_starts_from_a_stepper_and_goes_back(fitted, tmp_path):
    model, test = fitted("state_space")
    tool = Tool(unpacked(model, tmp_path, model.stepper(test.u, test.y[:20])))
    expected = model.simulate(test.u, test.y[:20])[20:]
    assert tool.about.initialUnknowns[0].dependencies == []
    tool.begin(test.u[0])
    state = tool.unit.getFMUstate()
    for _ in range(2):
        assert_equal([tool.read(), *(tool.step(u, 1.0) for u in test.u[20:-1])], expected)
        tool.unit.setFMUstate(state)
        tool.time = 10.0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda unit: unit.doStep(9.0, 1.0), "does not begin at the unit's present time"),
        (lambda unit: unit.doStep(12.0, 1.0), "does not begin at the unit's present time"),
        (lambda unit: unit.doStep(10.0, -1.0), "negative"),
        (lambda unit: unit.doStep(10.0, np.inf), "not a finite number"),
        (lambda unit: unit.doStep(10.0, 11.0), "after the stop time"),
        (lambda unit: (unit.setReal([0], [np.nan]), unit.doStep(10.0, 1.0)), "An input is not"),
        (lambda unit: unit.setReal([1], [0.0]), "Only inputs"),
        (lambda unit: unit.getReal([2]), "no such variable"),
        (lambda unit: unit.getInteger([0]), "Every variable is real"),
        (lambda unit: unit.setupExperiment(startTime=0.0), "out of the order"),
        (lambda unit: unit.enterInitializationMode(), "out of the order"),
        (lambda unit: unit.exitInitializationMode(), "out of the order"),
        (lambda unit: (unit.terminate(), unit.doStep(10.0, 1.0)), "out of the order"),
        (lambda unit: (unit.reset(), unit.doStep(0.0, 1.0)), "out of the order"),
    ],
)
def test_a_wrong_call_is_an_error_until_a_saved_state_is_set(tool, call, cause):
    tool.begin([2.0], stop=20.0)
    state = tool.unit.getFMUstate()
    with pytest.raises(FMICallException):
        call(tool.unit)
    [(instance, category, message)] = tool.log
    assert (instance, category) == ("left tank", tool.about.logCategories[0].name)
    assert cause in message
    with pytest.raises(FMICallException):
        tool.unit.doStep(10.0, 1.0)
    tool.unit.setFMUstate(state)
    assert_equal(tool.step([8.0], 1.0), [3.2])


def test_a_wrong_guid_is_named(tool):
    tool.unit.guid = "{another}"
    with pytest.raises(Exception, match="Failed to instantiate"):
        tool.unit.instantiate(callbacks=tool.callbacks)
    assert "GUID" in tool.log[0][2]


def test_a_divergence_is_an_error_of_the_step(tmp_path):
    tool = Tool(unpacked(lag(pole=2.0), tmp_path))
    tool.begin([1.0])
    with pytest.raises(FMICallException, match="fmi2DoStep"):
        tool.step([1.0], 1000.0)
    assert "diverged" in tool.log[0][2]


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [
        ("ns", 1e-9),
        ("µs", 1e-6),
        ("ms", 1e-3),
        ("", 1),
        ("min", 60),
        ("Hours", 3600),
        ("d", 86400),
    ],
)
def test_time_is_in_seconds(unit, seconds, tmp_path):
    model = fitted_lag(sample_time=0.7, units={"time": unit})
    tool = Tool(unpacked(model, tmp_path))
    assert float(tool.about.defaultExperiment.stepSize) == pytest.approx(0.7 * seconds, 1e-12, 0)
    assert_equal(tool.run(U, 0.7 * seconds, time=0.0), model.simulate(U))


def test_a_clock_that_cannot_be_converted_is_refused():
    with pytest.raises(wb.WorkbenchError, match=r'in seconds, and this model in "months"'):
        fitted_lag(sample_time=1.0, units={"time": "months"}).fmu()


@pytest.mark.parametrize("jitter", [0.0, 0.9])
def test_a_grey_box_in_minutes_runs_on_a_regular_clock_or_any_other(jitter, tmp_path):
    steps = 0.5 + 0.5 * jitter * np.random.default_rng(0).uniform(-1, 1, len(U) - 1)
    y = [U[0, 0]]
    for u, step in zip(U[:-1, 0], steps, strict=True):
        y.append(u + (y[-1] - u) * np.exp(-step / 2))
    time = np.append(0, np.cumsum(steps))
    data = wb.Dataset(U, y, time=time, units={"time": "min"}, held=True)
    equations = "variable u, y: -inf 0 inf\nconstant k: 0 inf\nd(y) = k*(u - y)"
    model = wb.GreyBoxModel(equations, restarts=1).fit(data)
    tool = Tool(unpacked(model, tmp_path))
    assert_equal(tool.run(U, 60 * steps), model.simulate(data))
    tool.begin([2.0])
    assert tool.step([8.0], 300.0) == pytest.approx([8 - 6 * np.exp(-5 / 2)], abs=0.01)


@pytest.mark.parametrize("rate", [0.985, 0.99997, 1.0, 1.00003, 1.015])
def test_a_step_close_to_the_sample_time_takes_one_sample(tool, rate):
    assert_equal(tool.run(U, rate), lag().simulate(U))


@pytest.mark.parametrize("rate", [0.9995, 1.0005])
def test_so_do_its_parts_and_multiples(tool, rate):
    assert_equal(tool.run(np.repeat(U, 10, axis=0), rate / 10)[::10], lag().simulate(U))
    assert_equal(tool.run(U, 5 * rate), lag().simulate(np.repeat(U, 5, axis=0))[::5])


@pytest.mark.parametrize("step", [0.03, 0.3, 0.8, 1.1, 2.5])
def test_any_other_step_leaves_the_clock_alone(tool, step):
    """The unit has taken as many samples as there were whole seconds."""
    u = np.vstack([[2.0], np.full((int(30 / step), 1), 8.0)])
    tool.begin(u[0], time=1.7e9)
    y = [tool.step(row, step) for row in u[1:]]
    seconds = np.floor(step * np.arange(1, len(u)) + 1e-9)
    assert_equal(np.ravel(y), 8 - 6 * 0.8**seconds)


@pytest.mark.parametrize("seed", range(2))
def test_a_model_from_a_jittering_clock_is_on_time(seed, tmp_path):
    model = fitted_lag(time=np.arange(200) + np.random.default_rng(seed).uniform(-0.1, 0.1, 200))
    tool = Tool(unpacked(model, tmp_path))
    for parts in (1, 100):
        y = tool.run(np.repeat(U[:30], parts, axis=0), 1 / parts)
        assert_equal(y[::parts], model.simulate(U[:30]))


def test_a_long_dead_time_starts_within_a_small_stack(tmp_path):
    """Threads on macOS have 512 kB."""
    script = f"""
import threading, fmpy
threading.stack_size(512 * 1024)
run = lambda: print(fmpy.simulate_fmu({unpacked(lag(nk=300), tmp_path)!r}, start_values=dict(u=3)))
threading.Thread(target=run).start()"""
    assert "(100., 3.)" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_a_series_with_no_input_runs(tmp_path):
    decay = wb.Dataset(None, 5 * 0.9 ** np.arange(60))
    model = wb.MultiModel(na=1, n_models=1, structure="narx").fit(decay)
    tool = Tool(unpacked(model, tmp_path, model.stepper(decay, decay.y[:2])))
    np.testing.assert_allclose(tool.run(np.empty((9, 0)), 1.0), decay.y[2:11], atol=1e-3)


def test_odd_names_stay_text(tmp_path):
    model = lag(inputs=['<a b="%s"> */ $x'], outputs=["Füllstand & co"])
    tool = Tool(unpacked(model, tmp_path))
    assert [v.name for v in tool.about.modelVariables] == [*model.inputs, *model.outputs]
    assert_equal(tool.run([[1.0]], 1.0), [[1.0]])


def test_a_model_that_needs_measurements_is_refused(residual):
    with pytest.raises(wb.WorkbenchError, match="needs measured outputs"):
        residual[0].fmu()


def test_fmpy_rebuilds_the_source(physical, tmp_path, monkeypatch):
    model, test = physical
    folder = Path(unpacked(model, tmp_path))
    shutil.rmtree(folder / "binaries")
    path = shutil.make_archive(tmp_path / "source", "zip", folder)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)  # For its CMake.
    options = ["--all-warnings", "--warning-as-error"]
    subprocess.run([sys.executable, "-m", "fmpy", "compile", *options, path], check=True)
    tool = Tool(fmpy.extract(path, tmp_path / "rebuilt"))
    assert_equal(tool.run(test.u, 4.0), model.simulate(test.u))


# FMPy's header drops the prefix, so that of the standard is put back.
PREFIXING = """
#include "{}"
#undef fmi2FullName
#define JOIN(a, b) a##b
#define JOINED(a, b) JOIN(a, b)
#define fmi2FullName(name) JOINED(FMI2_FUNCTION_PREFIX, name)
"""
BOTH = """
#include <stdio.h>
#include "fmi2FunctionTypes.h"
#define RUN(name, guid) {{ \\
    fmi2InstantiateTYPE name##_fmi2Instantiate; fmi2SetRealTYPE name##_fmi2SetReal; \\
    fmi2GetRealTYPE name##_fmi2GetReal; fmi2EnterInitializationModeTYPE name##_fmi2EnterInitializationMode; \\
    fmi2Component c = name##_fmi2Instantiate(#name, fmi2CoSimulation, guid, "", 0, 0, 0); \\
    fmi2ValueReference u = 0, y = 1; double value = 1.0; \\
    name##_fmi2EnterInitializationMode(c), name##_fmi2SetReal(c, &u, 1, &value); \\
    name##_fmi2GetReal(c, &y, 1, &value), printf("%g ", value); }}
int main(void) {{ RUN(left, "{left}") RUN(right, "{right}") }}
"""  # noqa: E501


def test_two_units_link_into_one_program(tmp_path):
    headers, guids = Path(fmpy.__file__).parent / "c-code", {}
    for name, pole in (("left", 0.8), ("right", 0.6)):
        lag(pole=pole).export_fmu(path := tmp_path / f"{name}.fmu")
        guids[name] = fmpy.read_model_description(fmpy.extract(path, tmp_path)).guid
    (tmp_path / "fmi2Functions.h").write_text(PREFIXING.format(headers / "fmi2Functions.h"))
    (tmp_path / "both.c").write_text('#include "fmi2TypesPlatform.h"' + BOTH.format(**guids))
    lag().export_c(tmp_path / "model.c")
    strict = ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-I.", f"-I{headers}"]
    sources = ["both.c", "sources/left.c", "sources/right.c", "model.c"]
    subprocess.run([*strict, *sources, "-o", "both", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "both"], text=True).split() == ["1", "0.5"]


def compiler_at(path, macros):
    """Stands in for a compiler of another platform. The library that it writes is its options."""
    if sys.platform == "win32":
        pytest.skip("the stand-in is a shell script")
    path.write_text(
        f"""#!/bin/sh
        printf '#define %s 1\\n' {macros}
        for word; do [ "$last" = -o ] && printf '%s\\n' "$@" > "$word"; last=$word; done; true"""
    )
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("macros", "place"),
    [
        ("__linux__ __x86_64__", "linux64/a.so"),
        ("__linux__ __i386__", "linux32/a.so"),
        ("__linux__ __aarch64__", "aarch64-linux/a.so"),
        ("__linux__ __arm__", "aarch32-linux/a.so"),
        ("__APPLE__ __x86_64__", "darwin64/a.dylib"),
        ("__APPLE__ __aarch64__", "aarch64-darwin/a.dylib"),
        ("_WIN32 _WIN64 __x86_64__", "win64/a.dll"),
        ("_WIN32 __i386__", "win32/a.dll"),
        ("_WIN32 _WIN64 __aarch64__", "aarch64-windows/a.dll"),
    ],
)
def test_the_binary_is_in_the_folder_of_the_compilers_target(macros, place, tmp_path, monkeypatch):
    compiler_at(tmp_path / "cross", macros)
    monkeypatch.setenv("CC", str(tmp_path / "cross"))
    lag().export_fmu(tmp_path / "a.fmu")
    with ZipFile(tmp_path / "a.fmu") as archive:
        assert archive.namelist() == ["modelDescription.xml", "sources/a.c", f"binaries/{place}"]


@pytest.mark.parametrize(
    ("program", "cc", "first"),
    [
        (r"C:\mingw64\bin\gcc.exe", "{}", "-std=c99"),
        (r"C:\mingw64\bin\gcc.exe", r"{} -IC:\new#1", r"-IC:\new#1"),
        (r"C:\Program Files\O'Neil\gcc.exe", "{}", "-std=c99"),
        (r"C:\Program Files\O'Neil\gcc.exe", '"{}" -m64', "-m64"),
        ("gcc", "./{} -m64", "-m64"),
    ],
)
def test_cc_is_a_path_or_a_command(program, cc, first, tmp_path, monkeypatch):
    compiler_at(tmp_path / program, "_WIN32 __x86_64__")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", cc.format(program))
    lag().export_fmu("a.fmu")
    with ZipFile("a.fmu") as archive:
        assert archive.read("binaries/win64/a.dll").decode().split("\n")[0] == first


@pytest.mark.parametrize(
    ("cc", "cause"),
    [
        ("", "needs a C compiler.*Install"),
        ("gcc-99 -O2", '"gcc-99" cannot be run'),
        ('"gcc', "quotation mark"),
        (f'"{shutil.which("cc")}" --no-such-option', "failed: .*no-such-option"),
    ],
    ids=["none", "missing", "quote", "option"],
)
def test_a_compiler_that_does_not_work_is_named(cc, cause, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", cc)
    with pytest.raises(wb.WorkbenchError, match=cause):
        lag().export_fmu(tmp_path / "a.fmu")
    assert not list(tmp_path.iterdir())


IN_PYFMI = """
import json, sys
import numpy as np
from pyfmi import load_fmu

path, inputs, outputs, table = json.load(sys.stdin)
unit, table = load_fmu(path), np.array(table)
options = {"ncp": len(table) - 1, "result_handling": "memory", "silent_mode": True}
result = unit.simulate(0.0, table[-1, 0], (inputs, table), options=options)
np.save("y.npy", np.column_stack([result[name] for name in outputs]))
"""
PYFMI = pytest.mark.skipif(
    "SYSID_PYFMI_PYTHON" not in os.environ, reason="SYSID_PYFMI_PYTHON names no Python with PyFMI"
)


def assert_pyfmi_agrees(model, test, folder):
    """PyFMI loads the unit with the FMI Library, and shares no code with FMPy."""
    model.export_fmu(path := folder / "plant.fmu")
    u = np.repeat(test.u, 2, axis=0)
    table = np.column_stack([np.arange(len(u)) * (model.sample_time or 1.0) / 2, u])
    job = json.dumps([str(path), model.inputs, model.outputs, table.tolist()])
    command = [os.environ["SYSID_PYFMI_PYTHON"], "-I", "-c", IN_PYFMI]
    subprocess.run(command, input=job, text=True, cwd=folder, check=True)
    assert_equal(np.load(folder / "y.npy")[1::2], model.simulate(test.u))


@PYFMI
def test_pyfmi_runs_each_family(family, tmp_path):
    assert_pyfmi_agrees(*family, tmp_path)


@PYFMI
def test_pyfmi_runs_the_physical_models(physical, tmp_path):
    assert_pyfmi_agrees(*physical, tmp_path)


def test_one_unit_has_binaries_for_every_platform(tmp_path):
    from fmpy import simulate_fmu

    lag().export_fmu(path := tmp_path / "lag.fmu", platforms="all")
    kinds = {
        "win64/lag.dll": b"MZ",
        "darwin64/lag.dylib": b"\xcf\xfa\xed\xfe\x07\x00\x00\x01",
        "aarch64-darwin/lag.dylib": b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01",
        "linux64/lag.so": b"\x7fELF",
    }
    with ZipFile(path) as archive:
        for name, magic in kinds.items():
            content = archive.read(f"binaries/{name}")
            assert content.startswith(magic) and b"fmi2DoStep" in content
    lag().export_fmu(native := tmp_path / "native.fmu")
    assert simulate_fmu(str(path)).tolist() == simulate_fmu(str(native)).tolist()
    with pytest.raises(wb.WorkbenchError, match="some of windows, macos, linux"):
        lag().fmu(platforms=["win"])
