import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import segment
from segment import choices
from tests.pictures import ROOT, quadrants, same_regions

COMMAND = [sys.executable, "-m", "segment"]


def labels_in(name):
    return segment.read_labels(Path("segmented", f"{name}.labels.png"))[0]


def test_it_writes_its_files_says_so_and_agrees_with_python(command):
    path = ROOT / "images" / "coffee.png"
    line = f"{path}: 6 segments by the photo recipe, in {Path('segmented/coffee')}.*\n"
    assert command(path, "-k", 6) == (0, [], line)
    assert sorted(os.listdir("segmented")) == [
        "coffee.json",
        "coffee.labels.png",
        "coffee.overlay.png",
        "coffee.state.npz",
    ]
    assert np.array_equal(labels_in("coffee"), segment.ncut(path, 6).labels)


def test_help_loads_no_numeric_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--recipe" in run.stdout
    assert not any(library in run.stderr for library in ("numpy", "scipy", "numba", "PIL"))


def test_the_choices_in_help_are_the_librarys():
    from segment.recipes import SIMILARITIES

    assert set(choices.RECIPE_NAMES) == set(segment.RECIPES)
    assert tuple(SIMILARITIES) == choices.GRAPH_NAMES


def test_several_k_and_a_level(command, picture_file):
    picture_file("a.png")
    assert command("a.png", "-k", "2,4", "-k", 7)[0] == 0
    assert [labels_in(f"a.k{k}").max() for k in (2, 4, 7)] == [2, 4, 7]
    assert command("a.png", "--level", 1)[0] == 0
    assert labels_in("a").max() == 1


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "-k 4 --recipe shi-malik --radius 2 --sigma-intensity 3 --sigma-position 5",
            '"radius": 2.0',
        ),
        ("-k 4 --laplacian symmetric --method kmeans", '"method": "kmeans"'),
        ("--recipe shi-malik --method recursive --ncut-threshold 0.001", '"threshold": 0.001'),
        ("-k 4 --recipe intensity --superpixels 60 --sigma-intensity 4", '"count": 60'),
        ("-k 4 --graph mutual_knn --neighbors 12", '"n_neighbors": 12'),
    ],
)
def test_stage_options_reach_the_recipe(arguments, expected, command, picture_file):
    picture_file("a.png")
    assert command("a.png", *arguments.split())[:2] == (0, [])
    assert expected in json.dumps(json.loads(Path("segmented/a.json").read_text())["settings"])
    assert same_regions(labels_in("a"), quadrants())


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("absent.png", 1, "absent.png: no such file"),
        ("notes.png", 1, "notes.png: not an image"),
        ("a.png -k 0", 2, "at least 1"),
        ("a.png -k -3", 2, "at least 1"),
        ("a.png -k 4097", 1, "number of pixels"),
        ("a.png --mask small.png", 1, "mask is 5×5"),
        ("a.png --mask absent.png", 1, "absent.png: no such file"),
        ("a.png --radius 3", 2, "needs --recipe shi-malik"),
        ("a.png -k 2 --level 0.3", 2, "--level"),
        ("a.png -o notes.png", 1, "cannot write"),
        ("empty", 1, "no images"),
        ("a.png --recipe shi-malik --export boundaries", 2, "superpixels"),
    ],
)
def test_bad_input_gives_one_line_and_no_files(
    arguments, status, cause, command, picture_file, tmp_path
):
    picture_file("a.png")
    picture_file("small.png", np.ones((5, 5), np.uint8))
    Path("notes.png").write_text("not a picture")
    Path("empty").mkdir()
    found, errors, _ = command(*arguments.split())
    assert (found, len(errors)) == (status, 1)
    assert cause in errors[0]
    assert not list(tmp_path.glob("segmented/**/*"))


def test_a_file_name_cannot_drive_the_terminal(command):
    assert command("a\x1b[2J\nb.png")[1] == [r"segment: a\x1b[2J\nb.png: no such file or directory"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_first_run_in_a_terminal_shows_progress_and_says_that_it_compiles(picture_file, tmp_path):
    screen, terminal = os.openpty()
    subprocess.run(
        [*COMMAND, picture_file("a.png", np.eye(8, dtype=np.uint8)), "-k", "2"],
        cwd=tmp_path,
        stdout=terminal,
        stderr=terminal,
        check=True,
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
    )
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert all(word in shown for word in ("segmenting [", "compiling", "2 segments"))
