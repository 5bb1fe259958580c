import html
import re

import pytest

import sysid_workbench as wb


@pytest.fixture
def bench():
    return wb.Workbench(wb.examples.tanks.drive(n=300, noise_db=35))


@pytest.fixture
def words():
    """The text of an HTML widget, as a reader sees it."""
    return lambda widget: html.unescape(re.sub("<[^>]*>", "", widget.value))


@pytest.fixture
def press(words):
    """Clicks a button, waits for the work, and returns the panel's status line."""

    def click(panel, button):
        button.click()
        panel.wait(120)
        return words(panel.message)

    return click
