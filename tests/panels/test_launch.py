import socket

import pytest

from sysid_workbench.cli import launch, main


def test_copying_keeps_edits_and_leaves_out_the_instructors_folder(tmp_path):
    copied = launch.copy_notebooks(tmp_path)
    assert tmp_path / "start.ipynb" in copied
    assert not (tmp_path / "instructor").exists()
    (tmp_path / "start.ipynb").write_text("mine")
    (lost := tmp_path / "5-your-own-data.ipynb").unlink()
    assert launch.copy_notebooks(tmp_path) == [lost]
    assert (tmp_path / "start.ipynb").read_text() == "mine"


def test_a_wheel_has_its_notebooks_inside_the_package(tmp_path, monkeypatch):
    (inside := tmp_path / "sysid_workbench" / "notebooks").mkdir(parents=True)
    monkeypatch.setattr(launch, "__file__", str(inside.parent / "cli" / "launch.py"))
    assert launch.shipped_notebooks() == inside


@pytest.mark.parametrize("command", ["lab", "app"])
def test_a_missing_extra_is_named(command, monkeypatch, capsys):
    monkeypatch.setattr(launch, "find_spec", lambda name: None)
    assert main([command]) == 1
    assert 'pip install ".[lab]"' in capsys.readouterr().err


def test_a_port_in_use_is_refused_unless_none_was_asked_for(capsys):
    with socket.create_server((launch.HOST, 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["app", "--port", str(port), "--no-browser"]) == 1
        assert f"Port {port} is in use" in capsys.readouterr().err
        assert launch.free_port(None, port) != port
