import numpy as np
import pytest

from sysid_workbench import WorkbenchError
from sysid_workbench.data import examples, signals


@pytest.mark.parametrize("name", examples.names())
def test_every_example_loads_and_says_whether_it_is_simulated(name):
    data = examples.load(name)
    assert data.simulated == (name != "gas_furnace") == ("simulated" in examples.titles()[name])
    assert not data.gaps.any()
    assert np.array_equal(data.y, examples.load(name).y)


@pytest.mark.parametrize("signal", signals.GENERATORS)
@pytest.mark.parametrize("plant", examples.plants().values(), ids=examples.plants())
def test_every_plant_can_be_driven_within_its_range(plant, signal):
    data = plant.drive(signal, 1500)
    low, high = np.transpose(list(plant.input_ranges.values()))
    assert (low <= data.u).all() and (data.u <= high).all()
    assert (data.y.std(axis=0) > 0).all() and not data.gaps.any()


def test_elfelly_1_obeys_its_difference_equation():
    train, test = examples.elfelly_1.experiment()
    u, y, k = test.u[:, 0], test.y[:, 0], np.arange(2, 500)
    fast, slow = np.sin(0.035 * k), np.sin(0.03 * k)
    past = (0.8 - 0.04 * fast) * y[k - 1] - (0.1 + 0.005 * slow) * y[k - 2]
    assert y[k] == pytest.approx(
        past + (0.5 + 0.02 * slow) * u[k - 1] + (0.2 + 0.01 * fast) * u[k - 2]
    )
    assert len(train) == 980


def test_elfelly_2_matches_an_independent_integration():
    first, second = examples.elfelly_2.validations()
    assert first.y[[50, 100, 199], 0] == pytest.approx([2.3136, 0.8762, 1.5533], abs=5e-5)
    assert second.u[:, 0] == pytest.approx(1.2 + 1.5 * np.sin(2 * second.time))


def test_thiaw_1_by_hand_and_its_noise_level():
    plant = examples.thiaw_1
    assert plant.simulate([[1, 0], [1, 1], [0, 0]]).y[:, 0] == pytest.approx(
        [0, 0.3, 0.06 / 1.09 - 0.2]
    )
    train, test = plant.experiment()
    clean = plant.simulate(train.u).y
    assert 10 * np.log10(clean.var() / (train.y - clean).var()) == pytest.approx(14, abs=0.5)
    assert np.array_equal(test.y, plant.simulate(test.u).y)


def test_thiamine_matches_an_independent_integration():
    clean = examples.thiamine.dose(90)
    assert clean.y[np.isin(clean.time, [8, 72]), 0] == pytest.approx([53.53, 204.34], abs=0.005)
    assert (clean.sample_time, clean.held, clean.label("time")) == (None, False, "time (h)")
    noise = 1 + 0.05 * np.random.default_rng(7).standard_normal((18, 1))
    assert examples.thiamine.experiment(7)[0].y == pytest.approx(clean.y * noise)


def test_tanks_settle_by_torricellis_law_and_overflow():
    level = examples.tanks.simulate(np.repeat([2.0, 5.0, 9.0], 300)).y[:, 0]
    assert level[[0, 599, -1]] == pytest.approx([(0.18 / 0.22) ** 2, (0.45 / 0.22) ** 2, 10])


@pytest.mark.parametrize(
    ("actuator", "setting", "signs"),
    [(0, 35, [-1, -1]), (1, 1, [1, -1]), (2, 1, [-1, 1]), (3, 3, [-1])],
)
def test_greenhouse_actuators_push_the_right_way_on_a_sunny_day(actuator, setting, signs):
    # Shade cools the air but also slows transpiration, so it may move humidity either way.
    u = np.tile([10.0, 0, 0, 0, 18, 50, 600, 2], (300, 1))
    before = examples.greenhouse.simulate(u).y[-1]
    u[:, actuator] = setting
    assert np.sign(examples.greenhouse.simulate(u).y[-1] - before)[: len(signs)].tolist() == signs


def test_gas_furnace_is_series_j():
    data = examples.gas_furnace()
    assert (len(data), data.sample_time) == (296, 9)
    assert (data.u[0, 0], data.y[0, 0], data.u[-1, 0], data.y[-1, 0]) == (-0.109, 53.8, -0.262, 57)


def test_bad_requests_are_named():
    with pytest.raises(WorkbenchError, match="gas_furnace"):
        examples.load("furnace")
    with pytest.raises(WorkbenchError, match="u1, u2"):
        examples.thiaw_1.simulate([1, 2])
    with pytest.raises(WorkbenchError, match="row 1"):
        examples.tanks.simulate([1, np.nan])
    with pytest.raises(WorkbenchError, match="pulses"):
        examples.tanks.drive("chirp")
