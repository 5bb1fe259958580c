from dataclasses import dataclass

import pytest

import sysid_workbench as wb

pytestmark = pytest.mark.usefixtures("own_registry")


def structure(**members):
    own = {"kind": "structure", "name": "mine", "build": lambda self, task: self.depth}
    return dataclass(frozen=True)(type("Mine", (), own | members))


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"freerun": False}, 'Did you mean "free_run"'),
        ({"FREE_RUN": False}, 'Did you mean "free_run"'),
        ({"__annotations__": {"seperate": bool}, "seperate": True}, 'Did you mean "separate"'),
        ({"criterion": "one step"}, "no option of its kind. Options: title, needs"),
        ({"free_run": "no"}, "must be True or False"),
    ],
)
def test_a_misspelt_option_is_an_error_wherever_the_plugin_is_used(members, reason):
    for use in (wb.register, wb.check_plugin, lambda cls: wb.MultiModel(structure=cls())):
        with pytest.raises(wb.PluginError, match=reason):
            use(structure(**members))


def test_a_misspelt_method_is_an_error():
    members = {"kind": "local_model", "name": "mine", "features": len, "kernal": lambda s, n: 0}
    with pytest.raises(wb.PluginError, match='Did you mean "kernel"'):
        wb.register(dataclass(frozen=True)(type("Mine", (), members)))


def test_a_plugin_keeps_its_own_constants_and_helpers():
    cls = structure(depth=3, LIMIT=4, _cache=None, helper=lambda self: 0, free_run=False)
    assert wb.register(cls) is wb.plugins("structure")["mine"]
