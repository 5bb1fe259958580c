"""The manual's Markdown, and what makes a site of it. The site's own build runs the examples."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import sysid_workbench as wb
from sysid_workbench import plugin_api
from sysid_workbench.cli import docs, main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
sys.path.append(str(DOCS))

from manual_site import reference  # noqa: E402
from manual_site.quotations import is_quoted  # noqa: E402
from manual_site.runner import ExampleError, run_page  # noqa: E402

PAGES = sorted(DOCS.rglob("*.md"))


def links(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    return [(page.parent / target).resolve() for target in targets]


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    assert [target for target in links(page) if not target.exists()] == []


def test_no_page_links_outside_the_manual():
    """The site would copy such a file, and a wheel could then hold an assignment's solution."""
    outside = [to for page in PAGES for to in links(page) if DOCS.resolve() not in to.parents]
    assert outside == []


def test_every_page_is_listed():
    listed = {target for index in DOCS.rglob("index.md") for target in links(index)}
    assert {page.resolve() for page in PAGES if page != DOCS / "index.md"} <= listed


def test_the_stable_names_exist():
    table = (DOCS / "plugins.md").read_text("utf-8").split("| Stable in `plugin_api` |")[1]
    names = set(re.findall(r"`(\w+)`", table.split("\n\n")[0]))
    assert "Circuit" in names and names <= set(plugin_api.__all__)


def test_the_reference_has_every_public_name():
    pages = {name: "\n".join(lines) for name, lines in reference.pages()}
    for module in (wb, wb.plots, plugin_api):
        for name in set(module.__all__) - {"examples", "signals"}:
            assert re.search(rf"`{name}[ `]", pages[module.__name__]), name
    assert "simulate" in pages["sysid_workbench.Model-class"]
    assert "observe" not in pages["sysid_workbench.Workbench-class"]  # That is ipywidgets' own.
    assert "``softmax``" in pages["plugins"] and "--inputs" in pages["command"]


@pytest.mark.parametrize(
    ("quotation", "holds"),
    [
        ("K = -3.315, margin 45.1 s", True),
        ("RMSE   0.4", True),
        ("K = 3.317", False),
        ("margin 40.0 s", False),
        ("RMSE 0.7", False),
        ("gain = -3.317", False),
        ("RMSE 0.5 and more", False),
    ],
)
def test_a_quotation_needs_the_same_words_and_close_numbers(quotation, holds):
    assert is_quoted(quotation, "Model\nK = -3.317, margin 46.5 s\nRMSE 0.5\n") == holds


EXAMPLES = """# A page

```python
import warnings
import sysid_workbench as wb

data = wb.examples.gas_furnace()
print(len(data))
```

```py
never_run()
```

```python
warnings.warn("Mind the gap.", wb.WorkbenchWarning)
wb.plots.plot_data(data)
```
"""


def test_examples_share_their_names_and_run_again_only_if_their_code_changes(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(EXAMPLES)
    folder, (first, second) = run_page(page, tmp_path)
    assert (first.printed, first.plots, second.notes) == ("296\n", {}, ["Mind the gap."])
    (plot,) = (folder / name for name in second.plots)
    assert plot.read_bytes().startswith(b"\x89PNG")

    plot.unlink()
    page.write_text(f"New words.\n\n{EXAMPLES}")
    assert run_page(page, tmp_path)[0] == folder and not plot.exists()

    page.write_text(EXAMPLES.replace("print(len(data))", "assert len(data) == 0"))
    with pytest.raises(ExampleError, match=r'page\.md\.py", line 8'):
        run_page(page, tmp_path)


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The addresses given to a browser, by an installation that has no clone and no manual."""
    addresses = []
    monkeypatch.setattr(docs, "CLONE", tmp_path)
    monkeypatch.setattr(docs, "SITE", tmp_path / "site")
    monkeypatch.setattr(docs.webbrowser, "open", lambda address: not addresses.append(address))
    return addresses


def test_the_command_opens_a_manual_that_came_with_the_package(opened, capsys):
    docs.SITE.mkdir()
    (front := docs.SITE / "index.html").touch()
    assert main(["docs", "--no-browser"]) == 0 and opened == []
    assert front.as_uri() in capsys.readouterr().out
    assert main(["docs"]) == 0 and opened == [front.as_uri()]


def test_the_command_says_what_to_do_without_a_manual(opened, capsys, monkeypatch):
    def refusal(*options):
        assert main(["docs", *options]) == 1 and opened == []
        return capsys.readouterr().err

    assert "packaged without its manual" in refusal()
    assert "built from a clone" in refusal("--build")
    (docs.CLONE / "docs" / "manual_site").mkdir(parents=True)
    assert "Run sysid-workbench docs --build" in refusal()
    monkeypatch.setattr(docs, "find_spec", lambda name: None if name == "furo" else name)
    assert 'needs furo. Add the "docs" extra' in refusal("--build")


@pytest.mark.slow
def test_a_faulty_page_fails_the_build_and_leaves_the_last_site(opened, capfd):
    source = docs.CLONE / "docs"
    for folder in ("manual_site", "_static"):
        shutil.copytree(DOCS / folder, source / folder)
    settings = (DOCS / "conf.py").read_text("utf-8") + 'exclude_patterns = ["api"]\n'
    (source / "conf.py").write_text(settings, encoding="utf-8")
    index = "# Manual\n\n## Learn\n\n| Page | Topic |\n|---|---|\n| [Start](tutorial.md) | All |\n"
    (source / "index.md").write_text(index)
    (source / "tutorial.md").write_text(EXAMPLES)
    assert main(["docs", "--build"]) == 0
    built = (docs.SITE / "tutorial.html").read_text("utf-8")
    assert all(part in built for part in ("296", "_images/tutorial-2-1.png", "Learn"))
    assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', built)

    (source / "tutorial.md").write_text(f"{EXAMPLES}\n```text\n400\n```\n\n[A](index.md#no)\n")
    (source / "stray.md").write_text("# Stray\n\n```python\n1 / 0\n```\n")
    assert main(["docs", "--build"]) == 1
    report = capfd.readouterr().err
    for fault in ("No example prints", "ZeroDivisionError", "toctree", "'no'"):
        assert fault in report
    assert (docs.SITE / "tutorial.html").read_text("utf-8") == built
