"""Time-lapses, whose regions and objects keep their numbers."""

import csv
import os
from pathlib import Path

import av
import ngff_zarr
import numpy as np
import PIL.Image
import pytest
import tifffile

import segment
from segment.metrics import covering
from segment.scale.tracks import Tracks
from tests.pictures import field, iou, photographed, sample

Y, X = np.indices((96, 160))
COLOURS = np.uint8([[60, 110, 160], [230, 60, 50], [240, 220, 70]])


def scene(frame):
    """One disc moves right all along, and another appears in frame 3."""
    return (np.hypot(Y - 30, X - 30 - 5 * frame) < 18) + 2 * (np.hypot(Y - 72, X - 120) < 16) * (
        frame >= 3
    )


TRUTH = np.array([scene(frame) for frame in range(6)])
CLIP = COLOURS[TRUTH]


def assert_follows(labels, truth=TRUTH):
    names = [np.bincount(labels[truth == each]).argmax() for each in np.unique(truth)]
    assert len(set(names)) == len(names)
    for name, each in zip(names, np.unique(truth), strict=True):
        assert iou(labels == name, truth == each) > 0.9


def write_video(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=10, options={"crf": "10", "g": "4"})
        stream.height, stream.width = frames.shape[1:3]
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())


def write_clip(name):
    first, *rest = map(PIL.Image.fromarray, CLIP)
    if name.endswith((".gif", ".webp", ".png")):
        first.save(name, save_all=True, append_images=rest, duration=100, lossless=True)
    elif name.endswith((".mp4", ".mkv", ".avi")):
        write_video(name, CLIP)
    elif name == "a.ome.tif":
        tifffile.imwrite(
            name, CLIP, metadata={"axes": "TYXS", "TimeIncrement": 100, "TimeIncrementUnit": "ms"}
        )
    elif name == "a.tif":
        tifffile.imwrite(name, CLIP, imagej=True, metadata={"axes": "TYXS", "finterval": 0.1})
    else:
        os.mkdir(name)
        for index, picture in enumerate([first, *rest], 8):
            picture.save(f"{name}/frame {index}.png")


@pytest.mark.parametrize(
    "name", ["a.gif", "a.webp", "a.png", "a.mp4", "a.mkv", "a.avi", "a.tif", "a.ome.tif", "a"]
)
def test_each_format_gives_a_stack_in_time_an_overlay_that_plays_and_a_table(name, command):
    write_clip(name)
    arguments = [name, "--export", "csv", *["--frames"] * (name == "a")]
    status, errors, line = command(*arguments)
    assert (status, errors) == (0, []) and "3 segments over 6 frames" in line
    base = "segmented/a.ome" if "ome" in name else "segmented/a"
    with tifffile.TiffFile(f"{base}.labels.tif") as file:
        labels = file.asarray()
        assert (file.series[0].axes, file.imagej_metadata.get("finterval")) == (
            "TYX",
            None if name == "a" else pytest.approx(0.1),
        )
    assert_follows(labels)
    assert labels[:3].max() == 2 and np.array_equal(
        segment.read_labels(f"{base}.labels.tif")[0], labels
    )

    with PIL.Image.open(f"{base}.overlay.gif") as overlay:
        colours = []
        for frame in range(overlay.n_frames):
            overlay.seek(frame)
            colours.append(overlay.convert("RGB").getpixel((30 + 5 * frame, 30)))
    assert len(colours) == 6 and np.ptp(colours, axis=0).max() < 12
    with open(f"{base}.regions.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["label"] == "2"]
    assert [int(row["frame"]) for row in rows] == list(range(6))
    assert [float(row["centroid_x"]) for row in rows] == pytest.approx(range(30, 60, 5), abs=0.6)

    assert "up to date" in command(*arguments)[2]
    assert command(*arguments, "--time", 4, "-o", "one")[0] == 0
    assert_follows(segment.read_labels(next(Path("one").glob("*.labels.png")))[0], TRUTH[4])
    assert "no images" in command("segmented")[1][0]


def test_a_video_is_read_in_any_order_and_refused_if_cut_off(scratch, rng):
    frames = np.arange(20, 240, 10, dtype=np.uint8)[:, None, None, None] + np.zeros(
        (32, 48, 3), np.uint8
    )
    for name in ("a.mp4", "a.mkv", "a.avi"):
        write_video(name, frames)
        source = segment.read_image(name)
        for index in rng.integers(22, size=12).tolist():
            assert abs(source.frame(index).pixels.mean() - frames[index].mean()) < 4, name
    Path("b.mp4").write_bytes(Path("a.mp4").read_bytes()[:900])
    Path("list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    for name in ("b.mp4", "list.mp4"):
        with pytest.raises(segment.InputError, match=name):
            segment.ncut(name)


@pytest.mark.parametrize(
    "options", [{"n_segments": 3, "recipe": "shi-malik"}, {"recipe": "intensity"}, {"level": 0.4}]
)
def test_other_recipes_follow_too(options):
    assert_follows(segment.ncut(CLIP[3:], frames=True, **options).labels, TRUTH[3:])


def test_a_slow_pan_keeps_its_labels_and_stays_close_to_each_frames_own_cut():
    photo = sample("coffee")
    frames = np.array([photo[40:340, 3 * step : 420 + 3 * step] for step in range(8)])
    labels = segment.ncut(frames, frames=True).labels
    assert np.mean(labels[1:, :, :-3] == labels[:-1, :, 3:], axis=(1, 2)).min() > 0.95
    assert covering(labels[-1], segment.ncut(frames[-1]).labels) > 0.75


def test_another_scene_gets_new_numbers():
    frames = np.array(
        [sample(name)[:256:2, 100:400:2] for name in ("coffee", "coffee", "astronaut")]
    )
    labels = segment.ncut(frames, 4, frames=True).labels
    assert [np.unique(each).tolist() for each in labels] == [[1, 2, 3, 4]] * 2 + [[5, 6, 7, 8]]


def test_objects_in_depth_and_time_with_a_missed_and_a_new_one(command):
    still = field((32, 96, 64), 16)
    truth = np.array([np.roll(still, 2 * frame, axis=2) for frame in range(4)])
    truth[1][truth[1] == 2] = truth[:2][truth[:2] == 5] = 0
    pixels = np.array([photographed(each, seed=0) for each in truth])
    image = ngff_zarr.to_ngff_image(
        pixels, dims=list("tzyx"), scale=dict.fromkeys("tzyx", 2.0), axes_units={"t": "minute"}
    )
    ngff_zarr.to_ngff_zarr(
        "a.zarr", ngff_zarr.to_multiscales(image, scale_factors=[]), version="0.4"
    )
    tifffile.imwrite("b.tif", pixels, imagej=True, metadata={"axes": "TZYX"})
    assert command("a.zarr", "b.tif", "--export", "csv")[0] == 0
    written = ngff_zarr.from_ngff_zarr("segmented/a.labels.ome.zarr").images[0]
    assert (tuple(written.dims), written.scale["t"]) == (tuple("tzyx"), 120)
    labels = segment.read_labels("segmented/b.labels.tif")[0]
    assert np.array_equal(written.data, labels) and labels.max() == 6 == labels[truth == 5].max()
    for name in range(1, 7):
        assert len(np.unique(labels[(truth == name) & (labels > 0)])) == 1


def test_objects_are_followed_through_a_jump_of_the_stage(rng):
    def seen(places):
        return Tracks(np.arange(1, 61), places, np.full(60, 10.0), 0 * places, np.zeros(60, int))

    places, order = rng.uniform(0, 300, (60, 2)), rng.permutation(60)
    moved = places + np.array([14, -9]) + rng.normal(0, 0.5, (60, 2))
    assert np.array_equal(seen(places).followed(seen(moved[order]), 61)[0], order + 1)


@pytest.mark.parametrize("frame", [None, 0, 4])
def test_strokes_on_one_frame_carry_through_the_rest(frame):
    strokes = np.zeros(TRUTH.shape, np.uint8)
    strokes[frame or 0, 28:32, 30 + 5 * (frame or 0)], strokes[frame or 0, 5:90, 150] = 7, 3
    labels = segment.ncut(
        CLIP, frames=True, scribbles=strokes[0] if frame is None else strokes
    ).labels
    assert np.unique(labels).tolist() == [3, 7]
    assert iou((labels == 7) & (TRUTH < 2), TRUTH == 1) > 0.95


@pytest.mark.parametrize("mask", [X < 100, np.broadcast_to(X < 100, TRUTH.shape)])
def test_one_mask_for_all_frames_or_one_for_each(mask):
    labels = segment.ncut(CLIP, frames=True, mask=mask).labels
    assert np.array_equal(labels > 0, np.broadcast_to(mask, labels.shape))


def test_edits_hold_through_saving_and_the_command(command):
    write_clip("a.gif")
    assert command("a.gif")[0] == 0
    film = segment.load("segmented/a.json")
    strokes = np.zeros(TRUTH.shape, int)
    strokes[2, 30, 36:44] = 9
    edited = film.merge(1, 3).correct(strokes).split(1, frame=5).classify(2, "ball")
    expected = np.where(film.labels == 3, 1, film.labels)
    taken = edited.labels == 9
    assert (
        taken[strokes > 0].all()
        and (film.labels[taken] == 2).all()
        and taken.sum() == taken[2].sum()
    )
    expected[taken] = 9
    assert (
        np.array_equal(edited.labels[:5], expected[:5])
        and iou(edited.labels[5] == 10, TRUTH[5] == 2) > 0.9
    )
    edited.save()
    assert command("a.gif", "--export", "csv")[0] == 0
    again = segment.load("segmented/a.json")
    assert np.array_equal(again.labels, edited.labels) and (again.n_segments, again.classes) == (
        4,
        {2: "ball"},
    )
    assert "ball" in Path("segmented/a.regions.csv").read_text()
    assert np.array_equal(again.frame(3).labels, again.labels[3])
    assert np.array_equal(again.undo().undo().undo().undo().labels, film.labels)
    os.remove("a.gif")
    with pytest.warns(segment.SegmentWarning, match="without the image"):
        assert np.array_equal(segment.load("segmented/a.json").labels, edited.labels)


def test_what_needs_one_picture_says_so(command):
    write_clip("a.gif")
    assert "--time" in command("a.gif", "--tile", 64)[1][0]
    assert "It has masks, cutouts, csv" in command("a.gif", "--export", "boundaries")[1][0]
    write_clip("a")
    PIL.Image.new("RGB", (9, 9)).save("a/frame 99.png")
    assert "frame 99.png is 9×9×3" in command("a", "--frames")[1][0]
    assert not os.listdir("segmented")
