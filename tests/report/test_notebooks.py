import ast
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[2] / "examples"


class Watching(NotebookClient):
    """Also keeps what was shown only for a while."""

    def execute(self):
        self.passing = []
        return super().execute()

    def process_message(self, msg, cell, cell_index):
        if msg["msg_type"] in ("display_data", "update_display_data"):
            self.passing.append(msg["content"]["data"].get("text/html", ""))
        return super().process_message(msg, cell, cell_index)


def run(name, folder, before="", after=()):
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", 4)
    code = nbformat.v4.new_code_cell
    notebook.cells = [code(before or "pass"), *notebook.cells, *map(code, after)]
    client = Watching(notebook, resources={"metadata": {"path": folder}})
    client.execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert all(len(output.get("data", {}).get("text/plain", "")) < 300 for output in outputs)
    assert (folder / f"{name}.html").is_file()
    return client


def shown(cells, *kinds):
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    return [data for data in outputs if data.keys() & set(kinds)]


def accuracies(cells):
    texts = [data["text/plain"] for data in shown(cells, "text/plain")]
    [found] = [ast.literal_eval(text) for text in texts if text.startswith("{")]
    return found


@pytest.mark.parametrize("name", ["selection", "clipping"])
def test_examples_are_kept_without_outputs(name):
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


@pytest.mark.slow
def test_selection(tmp_path):
    client = run(
        "selection",
        tmp_path,
        before="from lsss_dask.engine import progress; progress._QUIET_SECONDS = -1",
        after=[
            "import sys; assert 'matplotlib.pyplot' not in sys.modules",
            "import matplotlib.pyplot as plt; plt.close(plt.figure())",
            "result.plot()",
        ],
    )
    *cells, with_pyplot = client.nb.cells
    assert any("<progress" in html for html in client.passing)
    [view] = shown(cells, "text/html")  # and so no progress bar is left
    assert "Ranking of sources" in view["text/html"]
    assert len(shown(cells, "image/svg+xml", "image/png")) == 1
    assert len(shown([with_pyplot], "image/svg+xml", "image/png")) == 1
    found = accuracies(cells)
    assert found["with the selection"] > found["target alone"] > found["with all rows"]


@pytest.mark.slow
def test_clipping(tmp_path):
    cells = run("clipping", tmp_path).nb.cells
    [view] = shown(cells, "text/html")
    assert "Differences after clipping" in view["text/html"]
    found = accuracies(cells)
    assert found["clipped"] > found["all rows"]
