import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda p: p.stem)


@NOTEBOOKS
def test_a_notebook_is_saved_without_outputs(path):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    assert not any(cell.get("outputs") for cell in notebook["cells"])
    assert "widgets" not in notebook["metadata"]


@pytest.mark.slow
@NOTEBOOKS
def test_a_notebook_runs_and_draws(path, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    streams = [output["text"] for output in outputs if output.get("name") == "stderr"]
    assert not any("\r" in text for text in streams), "An erased line leaves an empty band."
    assert 'class=\\"sysid-error' not in json.dumps(notebook.metadata.get("widgets", {}))
