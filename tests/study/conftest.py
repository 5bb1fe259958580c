import pytest

import sysid_workbench as wb


@pytest.fixture
def study():
    study = wb.Study()
    study.drive("tanks", n=300, noise_db=35.0)
    return study
