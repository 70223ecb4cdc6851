import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.pictures import ROOT

each_notebook = pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
ABSOLUTE_PATH = re.compile(r"(?<![\w.>])/\w+/|\b[A-Z]:\\")


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def count_of(kind, notebook):
    return sum(kind in output.get("data", {}) for output in outputs_of(notebook))


@each_notebook
def test_the_notebook_runs_and_shows_the_pictures_that_it_has_saved(path, request):
    if "deep" in path.stem:
        request.getfixturevalue("dinov2")
    notebook = NotebookClient(nbformat.read(path, 4), timeout=300).execute(cwd=path.parent)
    assert count_of("image/png", notebook) == count_of("image/jpeg", nbformat.read(path, 4)) >= 3


@each_notebook
def test_the_saved_outputs_are_whole_and_small_and_name_no_folder(path):
    """`python -m benchmarks.notebooks` saves them."""
    notebook = nbformat.read(path, 4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 350_000
    for output in outputs_of(notebook):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        text = output.get("text") or output.data.get("text/plain", "")
        assert not ABSOLUTE_PATH.search(text)
