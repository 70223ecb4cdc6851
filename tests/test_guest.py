"""Living in other people's programs, and on their machines."""

import io
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

import segment
from segment._runtime import blas, memory
from segment._runtime.blas import serial_blas
from segment._runtime.kernels import kernel
from segment._runtime.threads import in_background
from tests.pictures import ROOT, sample


def python(code, **environment):
    run = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        timeout=200,
        env=os.environ | environment,
    )
    assert not run.stderr
    return run.stdout.split()


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.fixture
def three_blas_threads():
    """Set as a host program would, so that the tests can fail on a machine with one core."""
    segment.ncut(sample("coins", 4))  # loads every BLAS
    blas._controller.cache_clear()  # an earlier test may have loaded another library's since
    with threadpool_limits(3, "blas"):
        OpenBLASController.clear_controlling_thread()  # or other threads could not change it
        if set(blas_threads()) != {3}:
            pytest.skip("this BLAS has no thread setting")
        yield


def test_threaded_calls_give_the_blas_threads_back(three_blas_threads):
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(segment.ncut, [sample("coins", 2), sample("coffee")]))
    assert set(blas_threads()) == {3}


def test_blas_stays_serial_until_the_last_thread_leaves(three_blas_threads):
    first, second = serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        during = other.submit(blas_threads).result()
        other.submit(second.__exit__, None, None, None).result()
    assert set(during) == {1}
    assert set(blas_threads()) == {3}


def test_a_batch_leaves_the_hosts_children_alone(command, picture_file):
    child = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(200,))
    child.start()
    assert command(picture_file("a.png"), picture_file("b.png"))[0] == 0
    assert multiprocessing.active_children() == [child]
    child.kill()


@pytest.mark.parametrize("recipe", ["photo", "deep"])
def test_a_thread_that_outlives_the_main_one(recipe, tmp_path, request):
    if recipe == "deep":
        request.getfixturevalue("dinov2")
    code = f"""
import threading, segment

def work():
    threading.main_thread().join()
    print(segment.ncut({str(ROOT / "images/coins.png")!r}, 3, recipe={recipe!r}).n_segments)
    import numpy
    volume = segment.ncut(numpy.indices((8, 300, 300))[0], 2, channel_axis=None)
    print(segment.read_labels(volume.save({str(tmp_path)!r})[0])[0].max())

threading.Thread(target=work).start()
"""
    assert python(code) == ["3", "2"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_deep_works_after_a_fork(dinov2):
    code = f"""
import os, signal, warnings, segment
warnings.simplefilter("ignore")
cut = lambda: segment.ncut({str(ROOT / "images/coins.png")!r}, 3, recipe="deep").ncut_value
before = cut()
if not os.fork():
    signal.alarm(60)
    os._exit(0 if cut() == before else 1)
print(os.wait()[1])
"""
    assert python(code) == ["0"]


ZOOM = (
    "from segment.image.zoom import zoomed; import numpy;"
    "print(zoomed(numpy.array([0, 2, 2, 8]), [0.25]).item());"
)


def test_kernels_compile_under_numba_disable_jit_and_leave_it_set(tmp_path):
    code = (
        "import numpy, segment, numba; print(segment.ncut(numpy.eye(40), 2).n_segments);"
        "print(numba.njit(print_ := lambda: 0) is print_)"
    )
    assert python(code, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path)) == ["2", "True"]


def test_a_kernel_runs_where_its_cache_folder_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()  # unlike permissions, this stops root too
    assert python(ZOOM, NUMBA_CACHE_DIR=str(tmp_path / "file")) == python(ZOOM)


@pytest.mark.skipif(not find_spec("resource"), reason="needs a limit on the size of files")
def test_a_kernel_runs_where_its_cache_is_full_and_is_cached_once_there_is_room(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
    cache = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    expected = python(ZOOM)
    assert python(full + ZOOM, **cache) == expected
    (entry,) = (tmp_path / "segment").iterdir()
    assert entry.stat().st_size == 100
    assert python(ZOOM, **cache) == expected
    assert entry.stat().st_size > 100


@pytest.mark.skipif(sys.platform != "linux", reason="XDG is Linux's convention")
def test_kernels_are_cached_in_the_users_cache_folder(tmp_path):
    python(ZOOM, NUMBA_CACHE_DIR="", XDG_CACHE_HOME=str(tmp_path))
    assert len(list((tmp_path / "segment").iterdir())) == 1


def test_a_damaged_kernel_cache_is_rebuilt(tmp_path):
    code = "import numpy, segment; print(segment.ncut(numpy.eye(9), 2).n_segments)"
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == ["2"]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files
    for path in files:
        path.write_bytes(path.read_bytes()[:40])
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == ["2"]
    assert all(path.stat().st_size > 40 for path in files)


@pytest.mark.parametrize(
    ("line", "folder", "limit", "held"),
    [
        ("0::/slurm/job/step", "slurm/job", "memory.max", "anon"),
        ("4:cpu,memory:/slurm/job/step", "memory/slurm/job", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_the_memory_check_reads_the_processs_own_cgroup(
    line, folder, limit, held, tmp_path, monkeypatch
):
    (tmp_path / "own").write_text(f"7:pids:/other\n{line}\n")
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / folder / "step" / limit).write_text("max\n")
    (tmp_path / folder / limit).write_text(f"{10**12 + 1000}\n")
    (tmp_path / folder / "memory.stat").write_text(f"file 77\n{held} {10**12}\n")
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.available_bytes() == 1000


def test_a_terminal_of_no_size_and_a_pipe_that_is_not_utf_8(command, picture_file, monkeypatch):
    class Console(io.TextIOWrapper):
        def isatty(self):
            return True

    with open(os.devnull, "wb") as nowhere, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", Console(nowhere, "ascii"))
        patch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252"))
        picture_file("猫.png")
        assert command("猫.png", "-k", 4)[0] == 0
        assert command("score", "segmented/猫.labels.png", "猫.png")[0] == 0
    assert pipe.buffer.getvalue().count(rb"\u732b") == 3


def test_a_warm_run_imports_no_compiler_and_no_heavy_library():
    code = (
        "import sys, segment; segment.ncut(segment.__path__[0] + '/../images/coffee.png');"
        "print(*{'numba', 'torch', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    python(code)
    assert python(code) == []


def test_a_kernel_takes_arrays_in_any_order():
    values = np.arange(24, dtype=">f8").reshape(4, 6)
    out = np.zeros((4, 3)).T
    _doubled(values[:, ::2].T, out)
    assert np.array_equal(out, 2 * values[:, ::2].T)


@kernel
def _doubled(values, out):
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            out[y, x] = 2 * values[y, x]


def test_every_task_is_done_once_and_none_after_an_error():
    done = []
    with in_background(partial(done.append, number) for number in range(500)):
        pass
    assert sorted(done) == list(range(500))
    with pytest.raises(KeyError), in_background([partial(time.sleep, 0.01), done.clear] * 500):
        raise KeyError
    done.append("kept")
    time.sleep(0.05)
    assert done[-1] == "kept"
