"""What the manual guarantees of every controller, over random simulated plants and faults."""

import ctypes
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
from scipy import signal

import sysid_workbench as wb

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning"),
]
BOTH = pytest.mark.parametrize("recipe", [wb.PID, wb.MPC])
SEEDS = pytest.mark.parametrize("seed", [*range(17), 125])


class Plant:
    """A lag, two lags or an integrator with a dead time, of any sign, size and offset.

    It is logged at u from 40 to 60, and may take 0 to 100.
    """

    def __init__(self, seed):
        rng = np.random.default_rng([seed, 22])
        self.integrates, lag = seed % 3 == 2, np.exp(rng.uniform(np.log(3), np.log(30)))
        self.gain = rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 2)
        bottom = [[lag, 1], [lag * lag / 4, 1.25 * lag, 1], [2 * lag, 0]][seed % 3]
        b, self.a, _ = signal.cont2discrete(([self.gain], bottom), 1.0)
        self.delay, self.width = int(rng.integers(0, 6)), 20 * abs(self.gain)
        self.b = np.append(np.zeros(self.delay), b[0][1:])
        self.centre, self.noise = rng.uniform(-2, 8) * self.width, 0.004 * self.width
        self.rng, self.hold = rng, int(60 + 8 * lag + 20 * self.delay)

    def rest(self, u=50.0, load=0.0, later=0):
        """Returns the output. An integrator rests only where the input balances the load."""
        self.top, self.load = np.append(np.zeros(later), self.b), load
        self.base = 50.0 if self.integrates else u + load
        self.memory = np.zeros(max(len(self.top), len(self.a)) - 1)
        self.y = self.level = self.centre + self.gain * (self.base - 50)
        return self.y

    def step(self, u):
        moved = [np.ravel(u)[0] + self.load - self.base]
        change, self.memory = signal.lfilter(self.top, self.a, moved, zi=self.memory)
        self.y = self.level + change[0]

    def read(self):
        return self.y + self.noise * self.rng.standard_normal()

    def run(self, controller, setpoint, samples, sensor=None):
        """Returns the inputs, the true outputs and the statuses."""
        rows = []
        for k in range(samples):
            u = controller.step(sensor(k) if sensor else self.read(), setpoint)[0]
            rows.append((u, self.y, controller.status))
            self.step(u)
        u, y, statuses = zip(*rows, strict=True)
        return np.array(u), np.array(y), statuses


@cache
def _model(seed):
    plant, u, y = Plant(seed), [], []
    plant.rest()
    for level in wb.signals.pulses(600, 40, 60, width=(10, 60), seed=seed):
        y.append(plant.read())
        u.append(level - plant.integrates * (plant.y - plant.centre) / plant.gain)
        plant.step(u[-1])
    recipe = wb.ProcessModel(poles=(1, 2, 0)[seed % 3], integrator=plant.integrates, noise="none")
    return recipe.fit(wb.Dataset(u, y, 1.0))


@cache
def _design(recipe, seed, given=True):
    return recipe(limits={"u": (0, 100)} if given else None).design(_model(seed))


def settled(recipe, seed, load=0.0):
    """A plant that has been at its setpoint under control for a while."""
    plant = Plant(seed)
    setpoint = plant.rest(50 - load, load)
    controller = _design(recipe, seed).fresh().start(50 - load, setpoint)
    assert set(plant.run(controller, setpoint, 80)[2]) == {"ok"}
    return plant, controller, setpoint


@BOTH
@SEEDS
@pytest.mark.parametrize("given", [True, False])
def test_no_limit_that_nobody_gave_takes_the_plant_from_its_setpoint(recipe, seed, given):
    plant = Plant(seed)
    setpoint = plant.rest(10.0, 40.0 * plant.integrates)
    controller = _design(recipe, seed, given).fresh().start(10.0, setpoint)
    u, y, statuses = plant.run(controller, setpoint, 150)
    assert abs(u.mean() - 10) < 1 and set(statuses) == {"ok"}
    assert np.abs(y - setpoint).max() < 0.05 * plant.width
    assert ("u stays within 0 to 100." if given else "u stays within 10 to") in str(controller)


@BOTH
@SEEDS
@pytest.mark.parametrize("rows", [1, 5, 30, 200])
def test_a_takeover_under_a_load_has_no_bump(recipe, seed, rows):
    plant = Plant(seed)
    setpoint = plant.rest(43.0, 7.0)
    controller = _design(recipe, seed).fresh().start([43.0] * rows, [setpoint] * rows)
    u = plant.run(controller, setpoint, 30, lambda _: plant.y)[0]
    assert np.abs(u - 43).max() < 0.2


@BOTH
@SEEDS
@pytest.mark.parametrize("after", [4, 600])
def test_a_loaded_controller_goes_on_where_it_was_saved(recipe, seed, after, tmp_path):
    plant, controller, setpoint = settled(recipe, seed, load=7.0)
    setpoint += 0.2 * plant.width
    plant.run(controller, setpoint, after)
    controller.save(tmp_path / "c.json")
    loaded = wb.load(tmp_path / "c.json")
    for _ in range(5):
        u = controller.step(y := plant.read(), setpoint)
        assert loaded.step(y, setpoint) == pytest.approx(u, abs=1e-6 if after < 100 else 0.3)
        plant.step(u)


@BOTH
@SEEDS
@pytest.mark.parametrize("bad", [0.08, -0.5, 2.0, 30.0])
def test_a_bad_reading_before_an_outage_is_not_held(recipe, seed, bad):
    plant, controller, setpoint = settled(recipe, seed, load=-4.0)
    wrong = setpoint + bad * plant.width
    u, y, statuses = plant.run(controller, setpoint, 400, lambda k: np.nan if k else wrong)
    assert np.abs(u[-50:] - 54).max() < 1 and "ok" not in statuses[1:]
    assert abs(y[-1] - setpoint) < (0.5 if plant.integrates else 0.05) * plant.width
    _, y, statuses = plant.run(controller, setpoint, plant.hold)
    assert abs(y[-1] - setpoint) < 0.02 * plant.width and statuses[-1] == "ok"


@BOTH
@SEEDS
@pytest.mark.parametrize("code", [32767.0, -9999.0, 9.9e37])
def test_an_instruments_code_is_never_acted_on(recipe, seed, code):
    plant, controller, setpoint = settled(recipe, seed)
    if abs(code - setpoint) < 3 * plant.width:
        pytest.skip("This sensor may really read so.")
    u, _, statuses = plant.run(controller, setpoint, 100, lambda _: code)
    assert np.abs(u[1:] - 50).max() < 3 and "ok" not in statuses


@BOTH
@SEEDS
@pytest.mark.parametrize("noisy", [True, False])
@pytest.mark.parametrize("moving", [0, 3])
def test_a_frozen_sensor_is_named_and_runs_no_plant_away(recipe, seed, noisy, moving):
    plant = Plant(seed)
    plant.noise *= noisy
    start = plant.rest()
    controller, setpoint = _design(recipe, seed).fresh().start(50.0, start), start + plant.width / 8
    plant.run(controller, start, 80)
    plant.run(controller, setpoint, moving + 1)
    frozen, setpoint = plant.read(), setpoint + moving * plant.width / 30
    u, y, statuses = plant.run(controller, setpoint, 300, lambda _: frozen)
    assert "reading of y is frozen" in statuses[-1] and abs(u[-1] - 50) < 3
    fastest = 50 * np.abs(plant.b).sum() / abs(plant.a[0])  # In a sample, at full input.
    assert np.abs(y - start).max() < plant.width + fastest * (3 * plant.delay + 6)
    assert np.ptp(y[-100:]) < 0.2 * plant.width
    plant.load = 0.1
    _, y, statuses = plant.run(controller, setpoint, plant.hold)
    assert abs(y[-1] - setpoint) < 0.02 * plant.width and statuses[-1] == "ok"


@BOTH
@SEEDS
@pytest.mark.parametrize("sensor", ["noisy", "exact", "coarse"])
def test_a_sound_loop_is_always_ok(recipe, seed, sensor):
    plant = Plant(seed)
    plant.noise *= sensor == "noisy"
    quantum, start = plant.width / 100, plant.rest()
    controller = _design(recipe, seed).fresh().start(50.0, start)
    read = (lambda _: quantum * round(plant.y / quantum)) if sensor == "coarse" else None
    for share, load in (0.4, 0), (-0.4, 0), (-0.37, 0), (-0.37, 5), (0, 5):
        plant.load, setpoint = load, start + share * plant.width
        _, y, statuses = plant.run(controller, setpoint, plant.hold, read)
        assert set(statuses) == {"ok"} and abs(y[-1] - setpoint) < 0.03 * plant.width


@BOTH
@SEEDS
def test_twice_the_dead_time_is_borne_and_a_loop_that_cycles_says_so(recipe, seed):
    plant, design = Plant(seed), _design(recipe, seed)
    margin = design.margins()["delay margin"].min()
    for later in (max(plant.delay, 1), int(1.5 * margin) + 3):
        setpoint = plant.rest(later=later) + 0.3 * plant.width
        controller = design.fresh().start(50.0, plant.y)
        _, y, statuses = plant.run(controller, setpoint, 4 * plant.hold)
        swings = np.ptp(y[-plant.hold :]) > 0.1 * plant.width
        assert swings == any("y is cycling" in each for each in statuses[-plant.hold :])
        assert not swings or later > margin > plant.delay


@BOTH
def test_an_input_that_stays_at_a_limit_says_so(recipe):
    plant = Plant(0)
    start = plant.rest()
    controller = _design(recipe, 0, False).fresh().start(50.0, start)
    u, _, statuses = plant.run(controller, start + 30 * plant.gain, 2 * plant.hold)
    assert statuses[-1].startswith(f"u stays at its limit of {u[-1]:.4g}, and y is off its set")
    assert "give limits" in statuses[-1] and u[-1] == pytest.approx(_model(0).channels.u.high[0])
    with pytest.raises(wb.WorkbenchError, match=r"Call start\(u, y\) first"):
        controller.fresh().step(far := start - 40 * plant.gain, far)


@BOTH
def test_a_saved_controller_that_refuses_a_moved_plant_refuses_it_again(recipe, tmp_path):
    plant = Plant(0)
    start = plant.rest()
    controller = _design(recipe, 0, False).fresh().start(50.0, start)
    plant.run(controller, start, plant.hold)
    controller.save(tmp_path / "controller.json")
    loaded, far = wb.load(tmp_path / "controller.json"), start - 400 * plant.gain
    for _ in range(2):
        with pytest.raises(wb.WorkbenchError, match=r"Call start\(u, y\) first"):
            loaded.step(far, far)


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler is installed")
@SEEDS
def test_c_acts_and_reports_as_python_does_under_any_fault(seed, tmp_path):
    plant, design = Plant(seed), _design(wb.PID, seed, bool(seed % 2))
    design.export_c(tmp_path / "pid.c")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "pid.c", "-o", "pid.so"], cwd=tmp_path, check=True)
    library, state, u = ctypes.CDLL(str(tmp_path / "pid.so")), np.zeros(100), np.array([30.0])
    start, rng = plant.rest(30.0, 20.0), np.random.default_rng(seed)
    controller, reading, seen = design.fresh().start(u, start), start, set()
    library.pid_start(state.ctypes, u.ctypes)
    words = ["ok", "No measurement", "not credible", "frozen", "cycling", "at its limit", "span"]
    for fault in rng.permutation(np.repeat(np.arange(8), 2)):
        setpoint = start + plant.width * (9 if fault == 7 else rng.uniform(-0.3, 0.3))
        for k in range(2 * plant.hold if fault > 4 else rng.integers(4, 40)):
            wave = plant.y + plant.width * np.sin(k / 2) / 8
            sound = plant.read()
            reading = [np.nan, 9.9e37, 32767.0, 0.0, sound, reading, wave, sound][fault]
            reading = sound if k < 3 else reading
            y, wanted = np.array([reading]), np.array([setpoint])
            faults = library.pid_step(state.ctypes, y.ctypes, wanted.ctypes, u.ctypes)
            assert u == pytest.approx(controller.step(y, wanted), abs=1e-9)
            seen.add(status := library.pid_status(state.ctypes, 0))
            assert words[status] in controller.status and faults == (status > 0)
            plant.step(u)
    assert len(seen) >= 4


@BOTH
@pytest.mark.parametrize("seed", [0, 1])
def test_a_plant_is_brought_back_from_beyond_its_sensors_span(recipe, seed):
    plant = Plant(seed)
    plant.noise, ends = 0.0, sorted(plant.centre + plant.gain * np.array([-11, 11]))
    plant.rest(0.0)
    controller = recipe(limits={"u": (0, 100)}, rates={"u": 1}).design(_model(seed))
    controller.start(0.0, np.clip(plant.y, *ends))
    _, y, statuses = plant.run(controller, plant.centre, 500, lambda _: np.clip(plant.y, *ends))
    assert abs(y[-1] - plant.centre) < 0.01 * plant.width
    assert any("beyond its sensor's span" in each for each in statuses)


@BOTH
def test_a_plant_that_sticks_follows_the_next_setpoint(recipe):
    plant = Plant(2)
    plant.noise, start = 0.0, plant.rest()
    controller = _design(recipe, 2).fresh().start(50.0, start)
    stuck = [
        (controller.step(start, start + plant.width / 10), controller.status) for _ in range(99)
    ]
    assert "frozen" in stuck[-1][1]
    _, y, statuses = plant.run(controller, start + plant.width / 2, plant.hold)
    assert abs(y[-1] - start - plant.width / 2) < 0.02 * plant.width and statuses[-1] == "ok"


@BOTH
@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_an_integrator_settles_under_a_limited_rate(recipe, rate):
    plant = Plant(2)
    start = plant.rest()
    controller = recipe(limits={"u": (0, 100)}, rates={"u": rate}).design(_model(2))
    y = plant.run(controller.start(50.0, start), start + 0.4 * plant.width, 1200)[1]
    assert np.abs(y[-300:] - start - 0.4 * plant.width).max() < 0.03 * plant.width


@BOTH
@SEEDS
def test_a_load_beyond_the_training_range_leaves_no_offset(recipe, seed):
    plant, controller, setpoint = settled(recipe, seed)
    plant.load = -30.0
    y = plant.run(controller, setpoint, 2 * plant.hold)[1]
    assert abs(y[-20:].mean() - setpoint) < 0.01 * plant.width


@BOTH
def test_a_long_fault_outlasts_saving(recipe, tmp_path):
    plant, controller, setpoint = settled(recipe, 0, load=7.0)
    plant.run(controller, setpoint, 900, lambda _: setpoint - 4 * plant.width)
    controller.save(tmp_path / "c.json")
    loaded = wb.load(tmp_path / "c.json")
    u, _, statuses = plant.run(loaded, setpoint, 50, lambda _: setpoint - 4 * plant.width)
    assert np.abs(u - 43).max() < 1 and "not credible" in statuses[-1]


@BOTH
def test_a_wrong_row_at_the_start_gives_no_kick(recipe):
    plant = Plant(0)
    setpoint = plant.rest()
    controller = _design(recipe, 0).fresh().start(50.0, setpoint + 20 * plant.width)
    assert np.abs(plant.run(controller, setpoint, 30, lambda _: plant.y)[0] - 50).max() < 0.2


def dead_zone(u):
    return np.sign(u) * np.maximum(np.abs(u) - 0.2, 0)


@pytest.mark.parametrize("seed", range(10))
def test_a_dead_zone_in_the_middle_of_the_range(seed):
    pole, u = np.exp(-1 / 15), wb.signals.pulses(1000, -1, 1, width=(10, 60), seed=seed)
    y = signal.lfilter([0, 0, 0, 2 * (1 - pole)], [1, -pole], dead_zone(u))
    data = wb.Dataset(u, y + np.random.default_rng(seed).normal(0, 0.02, 1000), 1.0)
    model, setpoints = wb.BlockModel().fit(data), np.repeat([0, 0.1, 0, -0.6, 1.0], 150)

    def plant(x, u):
        return (pole * x[0] + 2 * (1 - pole) * x[1], x[2], dead_zone(u[0])), x[0]

    for recipe in (wb.PID, wb.MPC):
        run = wb.closed_loop(plant, recipe().design(model), setpoints, x0=(0, 0, 0), noise=0.02)
        assert np.abs(run.errors.reshape(5, -1)[:, -20:]).max() < 0.05 and not run.notes
    assert set(wb.PID().design(model).settings()["action"]) == {"reverse"}
