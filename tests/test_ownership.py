"""Nothing of the user's is lost, whatever is rerun, killed or run at once."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import segment
from tests.pictures import bands, quadrants

COMMAND = [sys.executable, "-m", "segment"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and links")


def contents(folder="segmented"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_whole(folder, counts):
    """The folder holds these results, each with the files of its own labels, and nothing else."""
    expected = set()
    for name, count in counts.items():
        record = json.loads(Path(folder, f"{name}.json").read_text())
        expected |= {Path(folder, f"{name}.{part}") for part in ("json", *record["files"])}
        labels = segment.read_labels(Path(folder, f"{name}.labels.png"))[0]
        assert labels.max() == record["n_segments"] == count
        assert np.array_equal(segment.load(Path(folder, f"{name}.json")).labels, labels)
        for mask in Path(folder).glob(f"{name}.masks/*"):
            assert np.array_equal(segment.read_labels(mask)[0] > 0, labels == int(mask.stem))
    assert set(contents(folder)) == expected
    assert not list(Path(folder).glob(".*"))


@pytest.mark.parametrize("part", ["json", "labels.png", "regions.csv", "masks/1.png", "state.npz"])
def test_a_named_save_keeps_the_users_file(part, tmp_path):
    theirs = tmp_path / f"cat.{part}"
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text('{"shapes": []}')
    with pytest.warns(segment.SegmentWarning, match=rf"cat.{part} is not ours.*cat-2"):
        written = segment.ncut(quadrants(), 4).save(tmp_path, "cat", export=["masks", "csv"])
    assert theirs.read_text() == '{"shapes": []}'
    assert written[0].name == "cat-2.labels.png"


def test_a_named_save_replaces_our_own_files(tmp_path):
    segment.ncut(quadrants(), 4).save(tmp_path, "cat", export="masks")
    segment.ncut(bands(), 3).save(tmp_path, "cat")
    assert_whole(tmp_path, {"cat": 3})


@pytest.mark.parametrize(
    "part", ["labels.png", "overlay.png", "regions.csv", "masks/1.png", "json"]
)
@pytest.mark.parametrize("again", [["-k", 2], ["-k", 4, "--force"]])
def test_a_rerun_keeps_a_changed_file_and_says_so(part, again, command, picture_file):
    picture_file("a.png")
    command("a.png", "-k", 4, "--export", "masks,csv")
    path = Path(f"segmented/a.{part}")
    note = path.read_bytes().replace(b"{", b'{"note": "checked",', 1)
    path.write_bytes(note if part == "json" else path.read_bytes() + b"checked")
    before = contents()
    status, errors, out = command("a.png", *again)
    assert (status, errors) == (
        0,
        [f"segment: a.png: a.{part} has been changed, so the results are named a.png.*"],
    )
    assert "a.png.*" in out
    assert before.items() < contents().items()
    assert "up to date" in command("a.png", *again[:2])[2]


def test_the_users_files_in_our_folders_stay(command, picture_file):
    picture_file("a.png")
    command("a.png", "-k", 4, "--export", "masks")
    Path("segmented/a.masks/notes.txt").write_text("mine")
    assert command("a.png", "-k", 2)[:2] == (0, [])
    assert os.listdir("segmented/a.masks") == ["notes.txt"]


def test_new_settings_leave_no_stale_counts(command, picture_file):
    picture_file("a.png")
    for counts, expected in [
        ("2,4", {"a.k2": 2, "a.k4": 4}),
        ("3,4", {"a.k3": 3, "a.k4": 4}),
        ("5", {"a": 5}),
        ("2,3", {"a.k2": 2, "a.k3": 3}),
    ]:
        assert command("a.png", "-k", counts, "--export", "masks")[:2] == (0, [])
        assert_whole("segmented", expected)


def test_a_rerun_keeps_edits(command, picture_file):
    picture_file("a.png")
    command("a.png", "-k", 4)
    edited = segment.load("segmented/a.json").merge(1, 2)
    edited.save()
    assert "up to date with 3 segments" in command("a.png", "-k", 4)[2]
    assert command("a.png", "-k", 4, "--export", "masks")[:2] == (0, [])
    assert sorted(os.listdir("segmented/a.masks")) == ["1.png", "3.png", "4.png"]
    for again in (["-k", 2], ["-k", 4, "--force"], ["-k", "2,3"]):
        assert command("a.png", *again)[0] == 0
        assert np.array_equal(segment.load("segmented/a.json").labels, edited.labels)


def test_a_save_never_replaces_edits_that_it_does_not_go_on_from(tmp_path):
    record = segment.ncut(quadrants(), 4).save(tmp_path, "a")[-1]
    mine, theirs = segment.load(record), segment.load(record)
    theirs.merge(1, 2).save()
    with pytest.warns(segment.SegmentWarning, match="has edits"):
        assert mine.merge(3, 4).save()[-1].name == "a-2.json"
    assert theirs.merge(1, 2).merge(1, 3).save()[-1] == record
    assert segment.load(record).undo().save()[-1] == record


@pytest.mark.parametrize(
    "damage",
    [
        *(lambda record, key=key: json.dumps({**record, key: 7}) for key in ("files", "source")),
        lambda record: json.dumps({key: record[key] for key in list(record)[:-2]}),
        lambda record: json.dumps(record, indent=2)[:200],
        lambda record: json.dumps({**record, "files": ["../b.png"]}),
        lambda record: "",
        lambda record: "[1]",
    ],
)
def test_a_damaged_record_redoes_that_image_alone(damage, command, picture_file):
    picture_file("a.png")
    picture_file("b.png")
    command("a.png", "-k", 4)
    command("b.png", "-k", 4)
    record = Path("segmented/a.json")
    record.write_text(damage(json.loads(record.read_text())))
    assert "up to date" in command("b.png", "-k", 4)[2]
    assert "a.png: 4 segments by the photo recipe, in segmented/a.*" in command("a.png", "-k", 4)[2]
    assert json.loads(record.read_text())["n_segments"] == 4


def test_results_moved_apart_from_their_images_are_still_theirs(command, picture_file):
    picture_file("in/a.png")
    command("in", "-k", 4)
    os.renames("segmented", "deep/down")
    assert "up to date" in command("in", "-k", 4, "-o", "deep/down")[2]


@posix
def test_linked_folders_are_searched_once(command, picture_file):
    picture_file("in/own/a.png")
    picture_file("other/b.png")
    for link, target in {"alias": "own", "trip": "../other", "up": "..", "own/loop": ".."}.items():
        Path("in", link).symlink_to(target)
    assert command("in", "-k", 2)[0] == 0
    assert sorted(map(str, Path("segmented").rglob("*.json"))) == [
        "segmented/own/a.json",
        "segmented/trip/b.json",
    ]


def run_until(step, command, *arguments):
    """Runs the command in a fork that dies at its `step`th change to a folder. True if it ended."""
    if not (child := os.fork()):
        left = [step]

        def count(event, _):
            if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir"):
                left[0] -= 1
                if not left[0]:
                    os._exit(9)

        sys.addaudithook(count)
        os._exit(command(*arguments)[0])
    return os.waitpid(child, 0)[1] == 0


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("seed", range(3))
def test_after_kills_at_random_steps_the_next_run_leaves_all_whole(seed, command, picture_file):
    rng = np.random.default_rng(seed)
    picture_file("a.png", np.uint8(quadrants(12) * 60))
    runs = [("2,4", {"a.k2": 2, "a.k4": 4}), ("3", {"a": 3}), ("4", {"a": 4})]
    ended = []
    for _ in range(15):
        for _ in range(rng.integers(1, 3)):
            arguments = (
                "a.png",
                "-k",
                runs[rng.integers(3)][0],
                "--export",
                "masks,csv",
                "--force",
            )
            ended.append(run_until(rng.integers(1, 60), command, *arguments))
        counts, expected = runs[rng.integers(3)]
        assert command("a.png", "-k", counts, "--export", "masks,csv")[:2] == (0, [])
        assert_whole("segmented", expected)
    assert not all(ended)


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_step_of_saving_an_edit_loses_no_earlier_one(tmp_path):
    first = segment.ncut(quadrants(12), 4).merge(1, 2)
    for step in range(1, 100):
        record = first.save(tmp_path / str(step))[-1]
        ended = run_until(step, lambda at=record: [not segment.load(at).merge(1, 3).save()])
        assert segment.load(record).n_segments in ((2,) if ended else (2, 3))
        if ended:
            break
    assert ended
    assert step > 8


def test_two_runs_at_once(command, picture_file):
    names = [
        picture_file(f"in/{index}.png", np.uint8(quadrants(32) * 60)).stem for index in range(25)
    ]
    runs = [
        subprocess.Popen([*COMMAND, "in", "-k", count, "--export", "masks"], stderr=subprocess.PIPE)
        for count in "34"
    ]
    assert all(b"25 done" in run.communicate(timeout=120)[1] for run in runs)
    assert command("in", "-k", 4, "--export", "masks")[0] == 0
    assert_whole("segmented", dict.fromkeys(names, 4))


@posix
@pytest.mark.parametrize("seed", range(4))
def test_ctrl_c_at_a_random_moment_prints_no_traceback(seed, command, picture_file):
    for index in range(4 * (seed % 2)):
        picture_file(f"in/{index}.png")
    # The last input is a pipe that nobody writes to, so the run cannot end before the signal.
    os.mkfifo("never.png")
    with subprocess.Popen(
        [*COMMAND, *["in"] * (seed % 2), "never.png", "--jobs", "2"],
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        time.sleep(np.random.default_rng(seed).uniform(0.5, 1.5))
        os.killpg(run.pid, signal.SIGINT)
        errors = run.communicate(timeout=60)[1]
    assert "Traceback" not in errors
    assert run.returncode == 130
