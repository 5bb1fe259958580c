"""Names, units and clocks are never ignored when data meet a model."""

import numpy as np
import pandas as pd
import pytest

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
ARX = wb.MultiModel(n_models=1, structure="narx")


@pytest.fixture(scope="module")
def data(coupled):
    units = {"q1": "%", "t1": "°C", "time": "s"}
    return coupled().replace(inputs=["q1", "q2"], outputs=["t1", "t2"], units=units, sample_time=1)


@pytest.fixture(scope="module")
def model(data):
    return ARX.fit(data)


@pytest.mark.parametrize("names", [["Q2", "Q1"], ["q_2", " q 1"], ["Q2", "Q1 (%)"]])
def test_names_match_as_they_do_in_a_file(model, data, names):
    expected, u = model.simulate(data.u), data.u[:, ::-1]
    np.testing.assert_array_equal(model.simulate(pd.DataFrame(u, columns=names)), expected)
    np.testing.assert_array_equal(model.simulate(data.replace(u=u, inputs=names)), expected)
    for sample in (pd.Series(u[0], names), dict(zip(names, u[0], strict=True))):
        np.testing.assert_allclose(model.stepper().step(sample), expected[0])


def test_first_outputs_match_by_name(model, data):
    y0 = pd.Series([2.0, 1.0], ["T2", "T1"])
    assert model.simulate(data.u, y0)[0].tolist() == [1, 2]


@pytest.mark.parametrize("names", [["q2", "heater"], ["heater", "Q1"], ["t1", "t2"]])
def test_names_that_speak_against_their_position_are_refused(model, data, names):
    with pytest.raises(wb.WorkbenchError, match="where q1, q2 are needed"):
        model.simulate(pd.DataFrame(data.u, columns=names))
    with pytest.raises(wb.WorkbenchError, match="where q1, q2 are needed"):
        model.predict(wb.Dataset(data.u, data.y, inputs=names))


def test_a_series_with_a_misplaced_name_is_refused(model):
    with pytest.raises(wb.WorkbenchError, match="where q1, q2 are needed"):
        model.stepper().step(pd.Series([1.0, 0.0], ["q2", "heater"]))


@pytest.mark.parametrize("names", [["a", "b"], ["heater", "Q2"], [0, 1]])
def test_position_serves_where_names_say_nothing_against_it(model, data, names):
    found = model.simulate(pd.DataFrame(data.u, columns=names))
    np.testing.assert_array_equal(found, model.simulate(data.u))


def test_time_is_converted(model, data):
    in_ms = data.replace(sample_time=1000, units={"time": "ms"})
    np.testing.assert_array_equal(model.predict(in_ms), model.predict(data))
    assert ARX.fit([data, in_ms]).sample_time == 1


def test_a_minute_is_not_a_second_and_the_advice_works(model, data):
    slow = data[:20].replace(units={"time": "min"})
    with pytest.raises(wb.WorkbenchError, match="1 min, where 1 s is needed") as refusal:
        model.predict(slow)
    assert len(model.predict(slow.resample(refusal.value.remedies[0].value))) == 19 * 60 + 1
    with pytest.raises(wb.WorkbenchError, match="60 s, where 1 s is needed"):
        ARX.fit([data, slow])


def test_a_grey_box_scores_the_same_in_minutes():
    u = wb.signals.pulses(120, 1, 3, seed=0)
    y = np.convolve(u, [0, *(0.2 * 0.8 ** np.arange(60))])[:120]
    data = wb.Dataset(u, y, 6.0, units={"time": "s"})
    qde = "variable u: 0 inf\nvariable y: 0 inf\nincreasing f: (0, 0)\nincreasing g: (0, 0)\n"
    model = wb.GreyBoxModel(qde + "d(y) = f(u) - g(y)", restarts=1).fit(data)
    minutes = data.replace(sample_time=0.1, units={"time": "min"})
    np.testing.assert_allclose(model.free_run(minutes), model.free_run(data))


@pytest.mark.parametrize("units", [{"q1": "fraction"}, {"t1": "K"}])
def test_other_units_are_refused(model, data, units):
    other, plain = data.replace(units=units), data.replace(units={})
    for use in (model.score, lambda d: ARX.fit([data, d]), lambda d: ARX.fit([plain, data, d])):
        with pytest.raises(wb.WorkbenchError, match=r"is in \w+, where \S+ is needed"):
            use(other)


def test_a_unit_in_a_frames_heading_counts(model, data):
    with pytest.raises(wb.WorkbenchError, match="is in V, where % is needed"):
        model.simulate(pd.DataFrame(data.u, columns=["q1 (V)", "q2"]))


def test_a_unit_may_be_spelt_another_way(model, data):
    other = data.replace(units={"q1": "percent", "t1": "Deg C", "time": "sec"})
    np.testing.assert_array_equal(model.predict(other), model.predict(data))


def test_a_frames_timestamps_are_checked_against_the_model(model, data):
    def frame(step):
        return pd.DataFrame(data.u, pd.date_range("2024-01-01", periods=len(data), freq=step))

    np.testing.assert_array_equal(model.simulate(frame("1s")), model.simulate(data.u))
    with pytest.raises(wb.WorkbenchError, match="60 s, where 1 s is needed"):
        model.simulate(frame("1min"))


@pytest.mark.parametrize("fit", [ARX.fit, wb.identify])
def test_two_arrays_are_told_to_become_a_dataset(fit, data):
    with pytest.raises(wb.WorkbenchError, match=r"Dataset\("):
        fit(data.u, data.y)
