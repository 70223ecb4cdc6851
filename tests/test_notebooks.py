import nbformat
import pytest
from nbclient import NotebookClient

from tests.pictures import ROOT


@pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_the_notebook_runs_and_shows_pictures(path, request):
    if "deep" in path.stem:
        request.getfixturevalue("dinov2")
    notebook = NotebookClient(nbformat.read(path, 4), timeout=300).execute(cwd=path.parent)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 3
