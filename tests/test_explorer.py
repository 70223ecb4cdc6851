"""The explorer's core and its server, with no browser."""

import http.client
import io
import os
import shutil
import signal
import threading
import zipfile
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import quote, urlsplit

import numpy as np
import PIL.Image
import psutil
import pytest

import segment
from segment.batch.settings import Settings
from segment.explorer import autosaver
from segment.explorer.brush import stroke_pixels
from segment.explorer.core import Explorer
from segment.explorer.listing import home_of, items_in
from segment.explorer.uploads import MOST_BYTES
from segment.image.runs import Runs
from segment.store.class_list import read_classes
from tests.browser import exploring
from tests.pictures import ROOT, field, photographed, quadrants, same_regions, sample


class Tab:
    def __init__(self, *inputs, **settings):
        items = items_in(list(map(Path, inputs)), Path("segmented"), Settings(**settings))
        self.explorer = Explorer(items, home_of(items, Path("segmented")))
        self.news = []
        self.explorer.listeners.append(self.news.append)
        self.reply = self.ask("show")

    def ask(self, ask, **details):
        return self.explorer.answer({"ask": ask, "item": 0, "tab": "own", "id": "", **details})

    def try_edit(self, action, labels=(), **details):
        picks = [int(np.argmax(self.result.labels == label)) for label in labels]
        details = {"version": self.reply["state"]["version"], "picks": picks} | details
        return self.ask("edit", action=action, **details)

    def edit(self, action, **details):
        reply = self.try_edit(action, **details)
        assert "error" not in reply, reply["error"]
        self.reply = reply

    @property
    def result(self):
        return segment.Segmentation(self.explorer.entries[0].open().result)

    def drawn(self):
        """The labels as the page would work them out."""
        scene, state = self.reply["scene"], self.reply["state"]
        nodes, paint = (
            Runs((scene["rows"], scene["columns"]), **each).array()
            for each in (scene["nodes"], state["paint"])
        )
        return np.where(paint >= 0, paint, np.append(state["ofNodes"], 0)[nodes])


@pytest.fixture
def all_are_large(monkeypatch):
    """Edits stay pending, as they do for a while in a large image."""
    monkeypatch.setattr(autosaver, "LARGE", 0)
    monkeypatch.setattr(autosaver, "QUIET_SECONDS", 1e4)


@pytest.mark.parametrize("recipe", ["photo", "shi-malik", "objects"])
def test_the_page_the_files_and_a_replay_agree_after_any_edits(
    recipe, picture_file, scratch, rng, all_are_large
):
    pixels = sample("coins", 2)
    tab = Tab(picture_file("a.png", pixels), recipe=recipe, counts=(12,))
    for step in range(24):
        labels = rng.permutation(tab.reply["state"]["table"]["labels"][:8]).tolist()
        points = (rng.random(2) * pixels.shape + rng.normal(0, 9, (3, 2))).tolist()
        brush = {"points": points, "radius": rng.uniform(2, 9), "plane": 0}
        action, details = [
            ("merge", {"labels": labels[:2]}),
            ("split", {"labels": [int(np.bincount(tab.drawn().ravel())[1:].argmax()) + 1]}),
            ("brush", brush | {"spread": 20}),
            ("brush" if step > 10 else "erase", brush | {"labels": labels[:1], "spread": 0}),
            ("classify", {"labels": labels[:2], "name": f"class {step}"}),
            ("recut", {"count": int(rng.integers(5, 40))}) if recipe == "photo" else ("undo", {}),
            ("remove", {"labels": labels[:1]}),
            ("undo", {}),
        ][step % 8]
        tab.edit(action, **details)
        drawn, table = tab.drawn(), tab.reply["state"]["table"]
        assert np.array_equal(drawn, tab.result.labels)
        assert table["labels"].tolist() == np.unique(drawn[drawn > 0]).tolist()
        assert table["means"] == pytest.approx(
            [pixels[drawn == each].mean() for each in table["labels"]]
        )
        if step % 5 == 0:
            assert np.array_equal(segment.load("segmented/a.json").labels, drawn)
        if step == 13:
            tab.explorer.close()
    tab.explorer.close()
    assert np.array_equal(segment.read_labels("segmented/a.labels.png")[0], drawn)
    assert segment.load("segmented/a.json").classes == tab.result.classes
    assert sorted(os.listdir("segmented")) == [
        ".classes.json",
        "a.json",
        "a.labels.png",
        "a.overlay.png",
        "a.state.npz",
    ]


def test_pending_edits_are_not_replaced_by_another_cut(picture_file, command, all_are_large):
    tab = Tab(picture_file("a.png"))
    tab.edit("remove", labels=[1])
    assert command("a.png", "-k", 2)[0] == 0
    assert np.array_equal(segment.load("segmented/a.json").labels, tab.result.labels)


def test_two_explorers_keep_each_others_edits(picture_file, scratch):
    first, second = Tab(picture_file("a.png")), Tab("a.png")
    first.edit("remove", labels=[1])
    second.edit("remove", labels=[2])
    second.edit("remove", labels=[3])
    assert np.array_equal(segment.load("segmented/a.json").labels, first.result.labels)
    assert np.array_equal(segment.load("segmented/a-2.json").labels, second.result.labels)
    assert any("has edits" in note for each in second.news for note in each.get("notes", ()))


def test_an_edit_may_follow_unseen_ones_only_from_its_own_tab(picture_file, scratch):
    tab = Tab(picture_file("a.png"))
    old = tab.reply["state"]["version"]
    tab.edit("merge", labels=[1, 2])
    assert "Another tab" in tab.try_edit("remove", [1], version=old, tab="other")["error"]
    assert tab.result.n_segments == 3
    assert tab.try_edit("remove", [1], version=old)["state"]["total"] == 2


def test_another_recipe_keeps_what_was_edited(picture_file, scratch):
    tab = Tab(picture_file("a.png"))
    first = tab.drawn()
    tab.edit("merge", labels=[1, 2])
    tab.edit("classify", labels=[1], name="top")
    tab.edit("remove", labels=[3])
    tab.edit("recipe", name="shi-malik")
    loaded = segment.load("segmented/a.json")
    ((label, name),) = loaded.classes.items()
    assert (loaded.recipe.name, name) == ("shi-malik", "top")
    assert np.array_equal(loaded.labels == label, first < 3)
    assert np.array_equal(loaded.labels == 0, first == 3)
    tab.edit("undo")
    assert segment.load("segmented/a.json").recipe.name == "photo"


def test_a_recipe_comes_back_with_its_options_and_edits_also_after_a_restart(picture_file, scratch):
    options = {"diameter": 17.0, "spacing": (2.0, 2.0)}
    tab = Tab(picture_file("a.png", photographed(field((100, 100), 18))), **options)
    tab.edit("remove", labels=[1])
    tab.edit("classify", labels=[2], name="cell")
    edited = tab.result
    for name in ("intensity", "objects"):
        tab.edit("recipe", name=name)
        again = Tab("a.png", **options)
        assert np.array_equal(again.result.labels, tab.result.labels) and not again.reply["notes"]
    assert again.result.recipe.graph.diameter == 17 and again.result.image.spacing == (2, 2)
    assert same_regions(again.result.labels, edited.labels)
    assert list(again.result.classes.values()) == ["cell"]
    assert "a.json holds other edits" in Tab("a.png", diameter=30.0).reply["notes"][0]


def test_a_deletion_outlasts_a_recipe_that_has_nothing_there(picture_file, scratch):
    tab = Tab(picture_file("a.png", photographed(field((100, 100), 18))), recipe="intensity")
    tab.edit("remove", labels=[1])
    cleared = tab.result.labels == 0
    tab.edit("recipe", name="objects")
    tab.edit("recipe", name="intensity")
    assert np.array_equal(tab.result.labels == 0, cleared)


@pytest.mark.parametrize("options", [{}, {"recipe": "intensity"}])
def test_the_same_pixels_keep_their_edits(options, picture_file, command):
    tab = Tab(picture_file("in/a.jpg").parent, **options)
    tab.edit("remove", labels=[1])
    picture_file("in/a.jpg", comment="later")
    assert np.array_equal(Tab("in", **options).result.labels, tab.result.labels)
    picture_file("in/a.jpg", comment="later still")
    assert command("in", *(f"--{key}={value}" for key, value in options.items()))[0] == 0
    assert np.array_equal(segment.load("segmented/a.json").labels, tab.result.labels)
    os.rename("in/a.jpg", "in/b.jpg")
    assert np.array_equal(Tab("in", **options).result.labels, tab.result.labels)
    assert [path.name for path in Path("segmented").glob("*.json")] == ["a.json"]

    picture_file("in/b.jpg", np.uint8(quadrants().T * 70))
    other = Tab("in", **options)
    assert other.result.labels.all() and "a.json holds other edits" in other.reply["notes"][0]


def test_edits_left_pending_are_written_out_at_the_next_start(picture_file, scratch, all_are_large):
    picture_file("in/a.png")
    tab = Tab(picture_file("b.png"))
    tab.edit("remove", labels=[1])
    assert segment.read_labels("segmented/b.labels.png")[0].all()
    assert not Tab("in/a.png", "b.png").explorer.close()
    assert np.array_equal(segment.read_labels("segmented/b.labels.png")[0], tab.result.labels)


def test_a_failed_save_is_tried_again_and_no_edit_follows_the_wrong_cut(
    picture_file, scratch, all_are_large, monkeypatch
):
    tab = Tab(picture_file("a.png"))
    with monkeypatch.context() as patched:
        patched.setattr(autosaver, "RETRY_SECONDS", 0.01)
        patched.setattr("segment.store.save.write_arrays", Mock(side_effect=OSError(28, "Full")))
        tab.edit("recipe", name="shi-malik")
        tab.edit("remove", labels=[1])
        assert tab.reply["entry"]["failure"] == "Full"
        assert segment.load("segmented/a.json").labels.all()
        is_saved = threading.Event()
        tab.explorer.listeners.append(lambda news: news["entry"]["failure"] or is_saved.set())
    assert is_saved.wait(60)
    assert np.array_equal(segment.load("segmented/a.json").labels, tab.result.labels)


def test_data_sets_number_their_classes_as_the_folder_lists_them(picture_file, command):
    tab = Tab(picture_file("a.png"))
    for name in ("zebra", "ant"):
        tab.ask("change_classes", change="add", name=name)
    tab.edit("classify", labels=[1], name="ant")
    assert command("export", "segmented", "--as", "yolo", "-o", "set")[0] == 0
    download = zipfile.ZipFile(io.BytesIO(tab.ask("download", kind="all as yolo")["content"]))
    for listing in (download.read("data.yaml"), Path("set/data.yaml").read_bytes()):
        assert b'["zebra", "ant", "segment"]' in listing


def test_a_stored_list_of_classes_opens():
    assert list(read_classes(ROOT / "tests/formats/3/classes").items()) == [("dog", 1), ("cät", 0)]


def test_labels_of_an_ome_zarr_download(scratch):
    segment.ncut(np.uint8(quadrants() * 80), 4, tile=32).save("first", "a")
    shutil.copytree("first/a.labels.ome.zarr", "b.ome.zarr")
    tab = Tab("b.ome.zarr")
    zipfile.ZipFile(io.BytesIO(tab.ask("download", kind="labels")["content"])).extractall("out")
    assert np.array_equal(segment.read_labels(*Path("out").glob("*.zarr"))[0], tab.result.labels)


def test_earlier_exports_follow_the_edits(picture_file, command):
    assert command(picture_file("a.png"), "--export", "csv", "-k", 3, "-o", "elsewhere")[0] == 0
    tab = Tab("elsewhere/a.json")
    tab.edit("classify", labels=[2], name="=1+1")
    assert Path("elsewhere/a.regions.csv").read_text().splitlines()[2].endswith(",'=1+1")
    assert not Path("segmented").exists()


def test_a_result_whose_image_is_gone_can_still_be_merged(picture_file, command):
    assert command(picture_file("a.png"), "--recipe", "shi-malik", "-k", 4)[0] == 0
    os.remove("a.png")
    tab = Tab("segmented")
    tab.edit("merge", labels=[1, 2])
    assert (
        tab.drawn().max() == 4
        and segment.load("segmented/a.json", (quadrants() * 80).astype(np.uint8)).n_segments == 3
    )


def test_a_folder_that_cannot_be_written_is_reported(picture_file, scratch):
    Path("segmented").write_text("a file")
    tab = Tab(picture_file("a.png"))
    tab.edit("merge", labels=[1, 2])
    assert tab.reply["entry"]["failure"]
    assert tab.explorer.close()[0].startswith("a.png could not be saved")
    os.remove("segmented")
    assert not tab.explorer.close() and segment.load("segmented/a.json").n_segments == 3


def test_every_export_downloads(picture_file, scratch):
    tab = Tab(picture_file("a.png"))
    assert "nothing to put" in tab.ask("download", kind="all as coco")["error"]
    kinds = tab.reply["scene"]["exports"]
    files = {kind: tab.ask("download", kind=kind, images="all") for kind in kinds}
    assert len({each["name"] for each in files.values()}) == len(files) == 15
    assert same_regions(PIL.Image.open(io.BytesIO(files["labels"]["content"])), quadrants())
    assert len(zipfile.ZipFile(io.BytesIO(files["masks"]["content"])).namelist()) == 4
    assert "labels/a.txt" in zipfile.ZipFile(io.BytesIO(files["all as yolo"]["content"])).namelist()


def test_the_next_image_is_solved_ahead_but_not_written(picture_file, scratch, monkeypatch):
    for name in "abc":
        picture_file(f"in/{name}.png")
    tab = Tab("in")
    for thread in threading.enumerate():
        if "solve_ahead" in thread.name:
            thread.join()
    assert not Path("segmented/b.json").exists()
    monkeypatch.setattr("segment.pipeline.solve", None)
    assert tab.ask("show", item=1)["state"]["total"] == 4


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"ask": "close"}, "unknown request 'close'"),
        ({"ask": "show", "item": 7}, "no such image"),
        ({"ask": "download", "kind": "../x"}, "unknown export '../x'"),
        ({"ask": "download"}, "lacks 'kind'"),
        ({"ask": "edit"}, "lacks 'version'"),
    ],
)
def test_a_wrong_request_is_told_what_is_wrong(request_, cause, picture_file, scratch):
    assert cause in Tab(picture_file("a.png")).ask(**request_)["error"]


def test_a_stroke_covers_what_lies_within_its_radius():
    y, x = np.indices((60, 80))
    apart = np.hypot(y - 5, x - x.clip(20, 200)).ravel()
    pixels = stroke_pixels(np.array([[5.0, 20], [5, 200]]), 9, (60, 80))
    assert set(np.flatnonzero(apart < 8)) <= set(pixels) <= set(np.flatnonzero(apart < 10))
    assert stroke_pixels(np.array([[3.0, 4]]), 0.1, (60, 80)).tolist() == [244]
    assert not len(stroke_pixels(np.array([[-30.0, 400]]), 3, (60, 80)))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with exploring(cwd=(folder := tmp_path_factory.mktemp("served"))) as process:
        parts = urlsplit(process.address)
        process.folder, process.port, process.token = (
            folder,
            parts.port,
            parts.query.removeprefix("token="),
        )
        yield process


def fetch(server, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(
        "GET" if body is None else "POST", path.replace("TOKEN", server.token), body, headers
    )
    with connection.getresponse() as response:
        return response.status, response.read()


def test_it_listens_on_loopback_alone(server):
    listening = [
        each.laddr
        for each in psutil.Process(server.pid).net_connections()
        if each.status == "LISTEN"
    ]
    assert listening == [("127.0.0.1", server.port)]


@pytest.mark.parametrize(
    "path", ["/?token=TOKEN", "/TOKEN/main.js", "/TOKEN/samples", "/TOKEN/socket"]
)
def test_the_token_host_and_origin_are_checked(server, path):
    assert fetch(server, path)[0] == (400 if "socket" in path else 200)
    for wrong in ("", "x", "%C3%A9"):
        assert fetch(server, path.replace("TOKEN", wrong))[0] == 403
    assert fetch(server, path, Host=f"example.test:{server.port}")[0] == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
        assert fetch(server, path, Origin=origin)[0] == 403


@pytest.mark.parametrize(
    "name", ["../server.py", "..%2Fserver.py", "index.html", "%2Fetc%2Fpasswd"]
)
def test_only_the_pages_own_files_are_served(server, name):
    assert fetch(server, f"/TOKEN/{name}")[0] in (403, 404)


def test_uploads_keep_to_their_folder_and_limit_and_replace_nothing(server, picture_file):
    one, two, three = (picture_file("a.png", np.uint8([[0, n]])).read_bytes() for n in (1, 2, 3))
    files = ("../../a.png", one), ("a.png", two), ("a.png", one), ("..", three), ("b.png", two)
    for name, content in files:
        assert fetch(server, f"/TOKEN/upload?name={quote(name)}", content)[0] == 200
    status, answer = fetch(server, "/TOKEN/upload?name=c.txt", b"words")
    assert status == 400 and answer.startswith(b"c.txt was not added")
    assert fetch(server, "/wrong/upload?name=b.png", b"1")[0] == 403
    assert (
        fetch(server, "/TOKEN/upload?name=b.png", b"", Content_Length=str(MOST_BYTES + 1))[0] == 413
    )
    assert fetch(server, "/TOKEN/upload?sample=../server.py", b"")[0] == 400
    found = {
        path.name: path.read_bytes() for path in (server.folder / "segmented/uploads").iterdir()
    }
    assert found == {"a.png": one, "a-2.png": two, "image": three}


def test_the_command_ends_cleanly_and_names_what_is_wrong(server, command):
    assert "choose another --port" in command("explore", "--port", server.port)[1][0]
    assert "no such file" in command("explore", "absent.png")[1][0]
    os.mkdir("empty")
    assert "no images" in command("explore", "empty")[1][0]
    with exploring() as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
