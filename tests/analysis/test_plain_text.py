"""Users' names stay text wherever they appear."""

import csv
import io
import re
import shutil
import subprocess
from html.parser import HTMLParser

import openpyxl
import pandas as pd
import pytest
import sympy
from matplotlib.cbook import is_math_text
from matplotlib.text import Text

import sysid_workbench as wb
from sysid_workbench.analysis.tables import table_bytes

NAME = "<b>$x$</b> */ =1+1"
OTHER = "=1+1 /* ??/ \\"


@pytest.fixture(scope="module")
def data():
    record = wb.examples.gas_furnace()
    units = {NAME: "$a$ */", "time": "$t$ */"}
    return record.replace(inputs=[OTHER], outputs=[NAME], units=units, name=NAME)


@pytest.fixture(scope="module")
def model(data):
    return wb.MultiModel(n_models=2).fit(data)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_in_notebook_html(model, data):
    shown = model, model.score(data), model.validate(data), model.local_models(), model.equations()
    for page in (Page(each._repr_html_()) for each in shown):
        assert NAME in "".join(page.texts) and "b" not in page.tags
        assert all(text.count("$") < 2 for text in page.texts)


def test_in_equations_and_their_latex(model):
    last = model.equations()[-1]
    assert str(last.lhs) == f"{NAME}[k]"
    decoded = re.sub(r"\\unicode\{(\d+)\}", lambda m: chr(int(m[1])), sympy.latex(last.lhs))
    assert decoded == rf"\mathrm{{{NAME}[k]}}"
    assert not set("$<>") & set("".join(map(sympy.latex, model.equations())))


def test_in_plots(model, data):
    plots, regimes = wb.plots, model.recipe.regimes(data)
    figures = [
        plots.plot_data(data),
        plots.plot_outputs(data, {NAME: model}),
        plots.plot_errors(data, {NAME: model}),
        plots.plot_residuals(model.validate(data)),
        plots.plot_validities(data, model),
        plots.plot_clusters(data, regimes),
        plots.plot_regimes(data, regimes),
        plots.plot_step_response(model),
        plots.plot_steady_curve(model),
    ]
    for figure in figures:
        texts = [text.get_text() for text in figure.findobj(Text)]
        assert any(NAME in text.replace(r"\$", "$").replace("\n", " ") for text in texts)
        assert not any(map(is_math_text, texts))


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler is installed")
def test_in_c(model, tmp_path):
    model.export_c(tmp_path / "plant.c")
    assert "<b>$x$</b> * / =1+1" in (tmp_path / "plant.c").read_text()
    strict = ["cc", "-std=c99", "-Wall", "-Werror", "-pedantic", "plant.c"]
    subprocess.run([*strict, "-c"], cwd=tmp_path, check=True)
    assert b"1+1" not in subprocess.check_output([*strict, "-E"], cwd=tmp_path)


def test_in_tables():
    texts = [NAME, "=1+1", "+1", "-1", "@SUM(1)", " =1", "\t=1", "a;=1", 'a;"=1', "#N/A"]
    frame = pd.DataFrame({"=head": texts, "number": -1.5})
    text = table_bytes(frame, ".csv").decode("utf-8-sig")
    rows = list(csv.reader(io.StringIO(text)))
    assert rows[1] == [NAME, "-1.5"] and rows[2][0] == "'=1+1"
    for separator in ",;\t":
        cells = [c for row in csv.reader(io.StringIO(text), delimiter=separator) for c in row]
        assert all(c == "-1.5" or not c.strip().startswith(tuple("=+-@")) for c in cells)
    sheet = openpyxl.load_workbook(io.BytesIO(table_bytes(frame, ".xlsx"))).active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [(t, "s") for t in ["=head", *texts]]
