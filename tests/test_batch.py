import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest

import segment
from segment.batch.plan import plan
from segment.batch.settings import Settings
from tests.pictures import bands, quadrants, same_regions, sample

COMMAND = [sys.executable, "-m", "segment"]
PHOTOS = 10


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def finished(folder):
    return list(folder.glob("*.json"))


def planned(*inputs, output="segmented", **settings):
    jobs, _ = plan([Path(path) for path in inputs], Path(output), Settings(**settings))
    return {
        os.path.relpath(source): os.path.relpath(
            target.names.folder / target.names.names[0], output
        )
        for job in jobs
        for source, target in job.targets.items()
    }


@pytest.fixture
def photos(picture_file, tmp_path):
    for index in range(PHOTOS):
        picture_file(f"photos/{index}.png", sample("chelsea")[:, 9 * index :])
    return tmp_path / "photos"


def test_a_folder_with_a_bad_file_then_again(command, picture_file):
    good = ["a.PNG", "sub/a.png", "sub/deeper/猫 ü.Tif", "[x] 100%.bmp"]
    for name in good:
        picture_file(f"in/{name}")
    for name in ("bad.jpg", "notes.txt", "._a.PNG"):
        Path("in", name).write_text("no picture")
    status, errors, _ = command("in", "-k", 4, "--jobs", 2)
    assert status == 1
    assert "bad.jpg" in errors[0]
    assert "4 done, 0 skipped as up to date, 1 failed" in errors[1]
    for name in good:
        labels = segment.read_labels(Path("segmented", name).with_suffix(".labels.png"))[0]
        assert same_regions(labels, quadrants())

    Path("in/bad.jpg").unlink()
    picture_file("in/a.PNG", np.uint8(bands() * 99))
    Path("segmented/sub/a.overlay.png").unlink()
    status, errors, _ = command("in", "-k", 4)
    assert status == 0
    assert "2 done, 2 skipped" in errors[0]


def test_changed_settings_or_mask_redo_the_work(command, picture_file):
    picture_file("a.png")
    picture_file("mask.png", quadrants() > 0)

    def is_cut(*arguments):
        status, _, printed = command("a.png", "--mask", "mask.png", *arguments)
        assert status == 0
        return "up to date" not in printed

    assert is_cut("-k", 2) and not is_cut("-k", 2)
    assert is_cut("-k", 3) and not is_cut("-k", 3)
    picture_file("mask.png", quadrants() > 1)
    assert is_cut("-k", 3) and not is_cut("-k", 3)
    assert is_cut("-k", 3, "--force")


def test_equal_names_never_share_outputs(command, picture_file):
    for name in ("x/a.jpg", "x/a.png", "y/a.png", "y/a.coco.png"):
        picture_file(name)
    assert planned("x") == {"x/a.jpg": "a.jpg", "x/a.png": "a.png"}
    assert planned("x/a.png", "y/a.png") == {"x/a.png": "x-a.png", "y/a.png": "y-a.png"}
    assert planned("y") == {"y/a.coco.png": "a.coco", "y/a.png": "a.png"}
    assert len(set(planned("x", "y", "x/a.png").values())) == 4
    assert command("x/a.png")[0] == 0
    assert "in segmented/a.png.*" in command("y/a.png")[2]
    assert planned("x") == {"x/a.jpg": "a.jpg", "x/a.png": "a"}


def test_results_beside_the_inputs_spare_them_and_are_not_taken_as_inputs(command, picture_file):
    own = [picture_file("in/a.png"), picture_file("in/a.labels.png"), picture_file("in/b.png")]
    Path("in/b.json").write_text('{"shapes": []}')
    before = {path: path.read_bytes() for path in [*own, Path("in/b.json")]}
    for path in own:
        assert command(path, "-o", "in", "--export", "masks")[0] == 0
    assert before == {path: path.read_bytes() for path in before}
    assert (
        len(planned("in", output="in")) == len(planned(*Path("in").glob("*.png"), output="in")) == 3
    )


def test_earlier_labels_used_as_the_mask_are_not_replaced(command, picture_file):
    picture_file("a.png")
    assert command("a.png")[0] == 0
    assert planned("a.png", mask=Path("segmented/a.labels.png")) == {"a.png": "a.png"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_an_interrupted_batch_is_finished_by_the_same_command(stop, photos, command, tmp_path):
    with subprocess.Popen(
        [*COMMAND, photos],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        wait_for(lambda: finished(tmp_path / "segmented"))
        run.send_signal(getattr(signal, stop))
        assert "Traceback" not in run.communicate(timeout=60)[1]  # returns once no worker is left
    done = len(finished(tmp_path / "segmented"))
    assert 0 < done < PHOTOS
    status, errors, _ = command(photos)
    assert status == 0
    assert f"{PHOTOS - done} done, {done} skipped" in errors[-1]
    assert len(os.listdir("segmented")) == 4 * PHOTOS


def test_a_dead_worker_fails_one_input(photos, tmp_path):
    with subprocess.Popen(
        [*COMMAND, photos, "--jobs", "2"], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as run:
        wait_for(lambda: finished(tmp_path / "segmented"))
        next(
            child
            for child in psutil.Process(run.pid).children()
            if "spawn_main" in " ".join(child.cmdline())
        ).kill()
        errors = run.communicate(timeout=120)[1]
    assert run.returncode == 1
    assert errors.count(".png: its worker died") == 1
    assert f"{PHOTOS - 1} done" in errors


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_labels(photos, tmp_path):
    from distributed import Client

    with ExitStack() as running:

        def start(*arguments):
            process = running.enter_context(
                subprocess.Popen(
                    [sys.executable, "-m", *map(str, arguments)],
                    cwd=tmp_path,
                    stderr=subprocess.DEVNULL,
                )
            )
            running.callback(process.kill)
            return process

        found = tmp_path / "scheduler"
        loopback = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            found,
        ]
        start("dask", "scheduler", "--port", 0, *loopback)
        workers = [
            start(
                "dask",
                "worker",
                "--nthreads",
                1,
                "--no-nanny",
                "--local-directory",
                tmp_path,
                *loopback,
            )
            for _ in range(2)
        ]
        with Client(scheduler_file=found, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            run = start("segment", photos, "-k", 5, "--scheduler", client.scheduler.address)
        wait_for(lambda: finished(tmp_path / "segmented"))
        workers[0].kill()
        assert len(finished(tmp_path / "segmented")) < PHOTOS
        assert run.wait(120) == 0
    for path in photos.iterdir():
        labels = segment.read_labels(tmp_path / "segmented" / f"{path.stem}.labels.png")[0]
        assert np.array_equal(labels, segment.ncut(path, 5).labels)
