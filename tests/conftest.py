import os

import matplotlib
import numpy as np
import PIL.Image
import pytest

import segment
from segment.cli import main
from segment.models.dino import load_transformer
from segment.models.hub import DEFAULT_MODEL
from tests.pictures import quadrants, sample

matplotlib.use("Agg")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def dinov2():
    """The real model. Its tests skip where it cannot be downloaded, unless NEEDS_MODEL is set."""
    try:
        return load_transformer(DEFAULT_MODEL)
    except segment.InputError as error:
        if os.environ.get("NEEDS_MODEL"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def coffee():
    return segment.ncut(sample("coffee"))


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `segment ...` in an empty folder. Gives the status, the error lines and the output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return status, [line for line in err.splitlines() if "compiling" not in line], out

    return run


@pytest.fixture
def picture_file(tmp_path):
    """Saves four grey quadrants, or the pixels given, under a name in the test's folder."""

    def save(name, pixels=None, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = (quadrants() * 80).astype(np.uint8) if pixels is None else pixels
        PIL.Image.fromarray(pixels).save(path, **options)
        return path

    return save


@pytest.fixture(scope="module")
def browser():
    from tests.browser import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, scratch):
    """Opens a tab of the explorer, as `tests.browser.visiting` describes."""
    from tests.browser import visiting

    with visiting(browser) as open_tab:
        yield open_tab


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Makes an empty folder the current one."""
    monkeypatch.chdir(tmp_path)
