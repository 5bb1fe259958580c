import numpy as np
import pytest

import sysid_workbench as wb


def first_order(pole, gain):
    return wb.MultiModel(na=1, nb=1).from_coefficients([[0.0, pole, gain]])


@pytest.fixture
def committee():
    members = tuple(first_order(0.0, gain) for gain in (1.0, 2.0, 6.0))
    return wb.Committee(members, members[0])


DATA = wb.Dataset(np.ones(200), np.linspace(1, 3, 200))


def test_it_answers_with_the_median_and_a_band(committee):
    assert committee.simulate([1.0, 1.0], y0=[5.0]).tolist() == [[5.0], [2.0]]
    np.testing.assert_array_equal(committee.predict(DATA)[1:], 2.0)
    low, high = committee.band(DATA)
    assert (low[-1, 0], high[-1, 0]) == pytest.approx((1.2, 5.2))
    assert committee.score(DATA).free_run.max_error == pytest.approx(1.0)
    assert committee.validate(DATA).to_frame()["RMSE"].notna().all()


def test_a_diverging_member_loses_its_vote_but_a_majority_is_an_error(committee):
    wild = first_order(2.0, 1.0)
    assert wb.Committee((*committee.members, wild), wild).free_run(DATA)[-1] == 2.0
    with pytest.raises(wb.DivergenceError, match="sample"):
        wb.Committee((committee.members[0], wild, wild), wild).free_run(DATA)


def test_it_saves_whole(committee, tmp_path):
    committee.save(tmp_path / "committee.json")
    loaded = wb.load(tmp_path / "committee.json")
    np.testing.assert_array_equal(loaded.band(DATA), committee.band(DATA))
    assert loaded.best_single.equations() == committee.best_single.equations()


@pytest.mark.parametrize("name", ["local_models", "rules", "update"])
def test_for_one_readable_model_it_points_to_best_single(committee, name):
    with pytest.raises(wb.WorkbenchError, match=f"Use best_single.{name}"):
        getattr(committee, name)()
