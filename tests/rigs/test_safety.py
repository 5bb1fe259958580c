"""What reaches a plant that is not simulated, whatever goes wrong."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.rigs import clock
from sysid_workbench.rigs.safety import Safety
from sysid_workbench.rigs.staleness import Staleness

pytestmark = pytest.mark.filterwarnings("ignore:Overruns")
SAFE = ("valve", 1.5)


def on_disk(rig):
    return wb.read_table(rig.latest.rows.path).dataset(["valve", "load"], "level")


def assert_safe_and_whole(rig, bench):
    assert bench.written[-1] == SAFE and all(n == "valve" and 1 <= v <= 6 for n, v in bench.written)
    saved = np.genfromtxt(rig.latest.rows.path, delimiter=",", skip_header=1, ndmin=2)
    assert np.array_equal(saved[:, 1:4], np.c_[rig.log.u, rig.log.y], equal_nan=True)


def test_a_real_rig_only_reads_until_it_has_limits_a_safe_input_and_leave(plugin, bench):
    with wb.connect(plugin, limits={"valve": (1, 6)}, safe=1.5, trips={"level": (0, 5)}) as rig:
        assert len(rig.record(5)) == 5 and rig.read()["valve"] == 2
        with pytest.raises(wb.WorkbenchError, match="only reads"):
            rig.run([3, 3])
        run = rig.start()
        with pytest.raises(wb.WorkbenchError, match="only reads"):
            run.hold({"valve": 3})
        run.stop()
        assert (bench.written, bench.beats) == ([], 0)
        rig.allow_writing()
        with pytest.raises(wb.RigStopped, match="trip limit of 5"):
            rig.run([6] * 500)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "needs the limits"),
        ({"limits": {"valve": (1, 6)}}, "needs a safe value"),
        ({"limits": {"valve": (1, 6)}, "safe": 0}, "within its limits of 1 to 6"),
        ({"limits": {"valve": (1, 6)}, "safe": np.nan}, "needs a safe value"),
        ({"limits": {"valve": (1, None)}, "safe": 1}, "a least and a higher most"),
        ({"limits": {"valve": (1, 60)}, "safe": 1}, "only from 0 to 10"),
        ({"limits": {"level": (1, 6)}, "safe": 1}, "no input of the rig"),
        ({"limits": {"valve": (1, 6)}, "safe": 1, "trips": {"lvl": (0, 1)}}, "no channel"),
        ({"limits": {"valve": (1, 6)}, "safe": 1, "stale": 0}, "above 0"),
        ({"speed": 10}, "Only a simulated rig"),
        ({"simulated": True}, "has no simulator"),
        ({"write": "no"}, "True or False"),
    ],
)
def test_unsound_limits_are_refused(plugin, bench, given, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.connect(plugin, **{"write": True} | given)
    assert not bench.written


@pytest.mark.parametrize(
    ("u", "cause"),
    [
        ([2, 3, 7], "would reach 7"),
        ([2, np.nan], "gap in row 1"),
        ({"load": [1, 2]}, "never written"),
        ({"vale": [1, 2]}, "no input of the rig"),
        (np.ones((5, 2)), "a column for each of: valve"),
        ("pulses", "needs a row for each sample"),
    ],
)
def test_a_bad_signal_is_refused_before_it_starts(rig, bench, u, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        rig.run(u)
    assert not bench.written and not any(Path().iterdir())


def test_a_run_ends_on_the_safe_input_and_its_file_reads_back(rig, bench):
    log = rig.run(np.repeat([2.0, 4.0], 10), 0.02)
    assert_safe_and_whole(rig, bench)
    again = on_disk(rig)
    assert (again.sample_time, again.label("level")) == (pytest.approx(0.02), "level (cm)")
    assert not log.simulated and len(log) == 20 and bench.beats == len(bench.written) - 1
    with pytest.raises(wb.WorkbenchError, match="File exists"):
        rig.run([2, 2], file=rig.latest.rows.path)


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda values: values.update(level=12.0), "beyond its trip limit of 11"),
        (lambda values: values.update(level=np.nan), "no valid reading"),
        (lambda values: values.update(level=4.0), "stayed at 4 for 10 samples"),
        (lambda values: fail(OSError("cable")), "connection failed. OSError: cable"),
    ],
)
def test_a_fault_writes_the_safe_input_and_says_why(rig, bench, fault, cause):
    bench.on_read = lambda count, values: count > 30 and fault(values)
    with pytest.raises(wb.RigStopped, match=f"{cause}.*safe input was written: valve = 1.5"):
        rig.run([2.0] * 2000)
    assert_safe_and_whole(rig, bench)
    assert len(bench.times) <= 42 and cause.split()[0] in " ".join(rig.log.notes)


def test_a_trip_whose_channel_has_no_reading_stops_the_run(rig, bench):
    rig.allow_writing(trips={"load": (None, 1)})
    bench.on_read = lambda count, values: count > 5 and values.update(load=np.nan)
    with pytest.raises(wb.RigStopped, match='"load" has no valid reading'):
        rig.run([2.0] * 1000)


def test_nothing_is_written_before_a_first_reading(rig, bench):
    bench.on_read = lambda count, values: values.update(level=np.nan)
    with pytest.raises(wb.RigStopped):
        rig.run([5.0] * 10)
    assert bench.written == [SAFE]


def test_a_lost_connection_is_owned_up_to_and_never_resumed(rig, bench):
    def cut(count, values):
        if count == 5:
            bench.write = lambda *_: fail(OSError("gone"))

    bench.on_read = cut
    with pytest.raises(wb.RigStopped, match="valve could NOT be written"):
        rig.run([2.0] * 100)
    del bench.write
    with pytest.raises(wb.WorkbenchError, match="not resumed"):
        rig.run([2.0] * 3)
    assert len(bench.written) == 4


def test_an_interrupt_writes_the_safe_input_and_goes_on_up(rig, bench):
    main = threading.main_thread().ident
    bench.on_read = lambda count, _: count == 5 and signal.pthread_kill(main, signal.SIGUSR1)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            rig.run([2.0] * 5000)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert "interrupted. The safe input was written" in caught.value.__notes__[0]
    assert_safe_and_whole(rig, bench)


def test_a_full_disk_stops_the_run_safely(rig, bench, monkeypatch):
    full = OSError(28, "No space left on device")
    bench.on_read = lambda count, _: (
        count == 5 and monkeypatch.setattr(os, "fsync", lambda _: fail(full))
    )
    with pytest.raises(wb.RigStopped, match="No space left"):
        rig.run([2.0] * 100)
    assert bench.written[-1] == SAFE


def test_a_controller_keeps_within_the_rigs_limits_and_stops_when_blind(rig, bench, bench_model):
    pid = wb.PID(disturbances="load", limits={"valve": (0, 10)}).design(bench_model)
    log = rig.control(pid, 10.0, 60)
    assert np.nanmean(log.y[-5:]) == pytest.approx(10, abs=0.2) and log.setpoints[0] == 10
    assert max(value for _, value in bench.written) == 6
    with pytest.raises(wb.WorkbenchError, match=r"setpoint of .* beyond its trip"):
        rig.control(pid, 12.0, 60)
    first = len(bench.times) + 5
    bench.on_read = lambda count, values: count > first and values.update(level=-1e3 - count)
    with pytest.raises(wb.RigStopped, match="cannot steer: The reading of level is not credible"):
        rig.control(pid, 5.0, 1000)
    assert_safe_and_whole(rig, bench)


def test_a_program_that_stood_still_does_not_go_on(monkeypatch):
    own, now = clock.Clock(0.001, True, threading.Event()), time.monotonic()
    monkeypatch.setattr(clock.time, "monotonic", lambda: now + 60)
    with pytest.raises(wb.RigStopped, match="stood still for 60 s"):
        own.wait()


def test_ticks_count_from_the_first_and_overruns_are_reported(monkeypatch):
    class Time:
        now = 0.0

        def wait(self, seconds):
            self.now += seconds + 0.01 * (seconds > 0)  # Every sleep is a little too long.

    fake = Time()
    monkeypatch.setattr(clock, "time", type("", (), {"monotonic": lambda: fake.now}))
    own, ticks = clock.Clock(1.0, True, fake), []
    for work in [0.2] * 100 + [2.7, 0.2]:
        fake.now += work
        ticks.append((own.wait(), round(fake.now, 2)))
    assert ticks[-3:] == [(0, 100.01), (2, 103.01), (0, 104.01)]
    assert "1 of the samples" in own.notes[0]


def test_skipped_samples_are_gaps_on_a_regular_clock(rig, bench):
    bench.on_read = lambda count, _: count == 3 and time.sleep(0.1)
    with pytest.warns(wb.WorkbenchWarning, match=r"Overruns.* and \d\d? were skipped"):
        log = rig.run([2.0] * 40)
    assert len(log) == 40 and log.gaps.sum() >= 8 and (log.u[:, 0] == 2).all()


def test_a_dead_sensor_shows_once_the_inputs_have_moved_and_a_resting_one_never():
    safety = Safety({"valve": (0, 10)}, {}, {}, {})

    def first_fault(readings, moves, safety=safety):
        own = Staleness("level", 1.0)
        faults = (own.judge(y, {"valve": u}, safety) for y, u in zip(readings, moves, strict=True))
        return next((k for k, fault in enumerate(faults) if fault), None)

    assert first_fault([3.0] * 500, [1] * 100 + [5] * 400) == 160
    assert first_fault([3.0] * 500, [1] * 500) is None
    for seed in range(10):
        rise = 40 * (1 - 0.9 ** np.arange(400))
        noisy = rise + np.random.default_rng(seed).normal(0, 0.2, 400)
        assert first_fault([*noisy[:60], *noisy[:18], *[noisy[17]] * 50], [1] * 128) == 87
        assert first_fault(rise.round(seed), [1] * 400) is None
    assert first_fault([3.0] * 500, [1] * 500, Safety({}, {}, {}, {"level": 30.0})) == 30


@pytest.mark.slow
@pytest.mark.parametrize(
    "end",
    ["os.kill(os.getpid(), 9)", "os.kill(os.getpid(), 15); time.sleep(99)", "raise ValueError"],
)
def test_a_crash_loses_no_row_and_an_exit_writes_the_safe_input(end):
    script = f"""
import os, runpy, time
from sysid_workbench.rigs.rig import Rig
bench = runpy.run_path({str(Path(__file__).with_name("conftest.py"))!r})["Bench"]()
bench.write = lambda name, value: print(value, flush=True)
rig = Rig(bench, "bench")
rig.allow_writing({{"valve": (1, 6)}}, 1.5)
run = rig.start(file="log.csv")
run.hold({{"valve": 3}})
while len(run.rows) < 21:
    time.sleep(0.01)
{end}
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert len(wb.read("log.csv", "valve", "level")) >= 20
    assert done.stdout.split()[-1] == ("3.0" if ", 9)" in end else "1.5")
