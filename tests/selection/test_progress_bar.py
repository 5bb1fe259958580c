from types import SimpleNamespace
from unittest.mock import Mock

import IPython
import IPython.display

from sysid_workbench.selection.progress_bar import receiver


def test_in_a_notebook_the_bar_is_one_output_that_ends_empty(monkeypatch, capsys):
    monkeypatch.setattr(IPython, "get_ipython", lambda: SimpleNamespace(kernel=None))
    monkeypatch.setattr(IPython.display, "display", display := Mock())
    with receiver(False) as show:
        show(0.5, "Searching")
    display.assert_not_called()
    with receiver(True) as show:
        show(0.5, "Searching")
    lines = [call.args[0]["text/plain"] for call in display.return_value.update.call_args_list]
    display.assert_called_once()
    assert any("0%|" in line for line in lines)
    assert lines[-1] == ""
    assert capsys.readouterr() == ("", "")


def test_in_a_terminal_the_bar_stays_out_of_stdout(capsys):
    with receiver(True) as show:
        show(0.5, "Searching")
    printed = capsys.readouterr()
    assert "0%|" in printed.err
    assert not printed.out
