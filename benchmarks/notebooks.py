"""Runs the notebooks, and saves them with small outputs: all of them, or those that are named."""

import argparse
from base64 import b64decode, b64encode
from io import BytesIO
from pathlib import Path

import nbformat
import PIL.Image
from nbclient import NotebookClient

from benchmarks.panels import as_jpeg

MOST_BYTES, MOST_SIZE = 30_000, (900, 400)


def shrink(output: nbformat.NotebookNode) -> None:
    """Replace an output's PNG with a small JPEG."""
    if "image/png" in output.get("data", {}):
        picture = PIL.Image.open(BytesIO(b64decode(output.data.pop("image/png"))))
        picture.thumbnail(MOST_SIZE)
        output.data["image/jpeg"] = b64encode(as_jpeg(picture, MOST_BYTES)).decode()
        output.metadata.clear()


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, 4)
    metadata = dict(notebook.metadata)
    NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=path.parent)
    notebook.metadata = nbformat.from_dict(metadata)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            shrink(output)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    folder = Path(__file__).parents[1] / "notebooks"
    for path in parser.parse_args().paths or sorted(folder.glob("*.ipynb")):
        refresh(path)
