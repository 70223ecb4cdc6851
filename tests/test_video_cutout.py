"""Cut-outs of videos: their alpha, timing and sound, corrections, and whose files are replaced."""

import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import PIL.Image
import pytest

import segment
from segment.scale.steady import Matte, steadied
from tests.pictures import iou
from tests.test_following import disc, filmed

MILLISECONDS = [0, 40, 80, 250, 290]
TRUTH = np.array([disc(column) for column in (80, 88, 96, 104, 112)])[:, :95, 30:161]
FRAMES = filmed([disc(column) for column in (80, 88, 96, 104, 112)])[:, :95, 30:161]
QUICK = "--recipe", "photo", "--inside", "50,48"


def write_clip(name, frames=FRAMES):
    """With an uneven rate, an odd size and a tone, and stored on its side."""
    stored = np.rot90(frames, -1, (1, 2))
    with av.open(name, "w") as container:
        video = container.add_stream("libx264", 25, {"crf": "5"}, pix_fmt="yuv444p")
        video.height, video.width = stored.shape[1:3]
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        video.set_display_rotation(90)
        sound = container.add_stream("aac", 44100, layout="mono")
        for time, pixels in zip(MILLISECONDS, stored, strict=False):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts = time
            container.mux(video.encode(frame))
        tone = np.sin(np.arange(14700, dtype=np.float32) * 2 * np.pi * 440 / 44100)[None] / 2
        samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        samples.sample_rate, samples.pts = 44100, 0
        container.mux([*video.encode(), *sound.encode(samples), *sound.encode()])


def decoded(name):
    """RGBA frames and their times. FFmpeg's own VP9 decoder drops alpha, so libvpx's is used."""
    with av.open(name) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        codec = av.CodecContext.create("libvpx-vp9", "r") if codec.name == "vp9" else codec
        frames = [frame for packet in container.demux(stream) for frame in codec.decode(packet)]
        times = [float(frame.pts * stream.time_base) for frame in frames]
        return np.array([frame.to_ndarray(format="rgba") for frame in frames]), np.array(times)


def pitch(name):
    with av.open(name) as container:
        frames = list(container.decode(audio=0))
    wave = np.hstack([frame.to_ndarray()[0] for frame in frames])
    return np.abs(np.fft.rfft(wave)).argmax() * frames[0].sample_rate / len(wave)


@pytest.mark.parametrize(
    "name, options", [("segmented/a.cutout.webm", []), ("b.mov", ["-o", "b.mov"])]
)
def test_a_transparent_video_has_the_sources_size_timing_and_sound(name, options, command):
    write_clip("a.mp4")
    status, errors, line = command("cutout", "a.mp4", *QUICK, *options)
    assert (status, errors) == (0, []) and f"5 of 5 frames, in {name}" in line
    rgba, times = decoded(name)
    assert rgba.shape == (*FRAMES.shape[:3], 4) and iou(rgba[..., 3] > 127, TRUTH) > 0.9
    assert np.abs(rgba[TRUTH][:, :3].mean(axis=0) - FRAMES[TRUTH].mean(axis=0)).max() < 4
    assert rgba[:, :20].max() < 12  # nothing of the background is left under the alpha
    assert 1000 * (times - times[0]) == pytest.approx(MILLISECONDS, abs=1)
    assert pitch(name) == pytest.approx(440, abs=5)


def test_python_finds_the_subject_unaided_and_saves_each_form(scratch):
    frames = FRAMES.copy()
    frames[0] = 0  # a fade from black
    write_clip("a.mp4", frames)
    cut = segment.cutout_video("a.mp4", recipe="photo")
    with pytest.warns(segment.SegmentWarning, match="absent from frame 0"):
        assert cut.absent == [0]
    assert iou(cut.mask("0.26s"), TRUTH[3]) > 0.85

    video, mask = cut.save(background="#ff8000", mask=True)
    assert (video.name, mask.name) == ("a.cutout.mp4", "a.cutout.mask.mp4")
    rgba, _ = decoded(video)
    assert rgba.shape[1:3] == (95, 131) and np.abs(rgba[:, 5, 5, :3] - [255, 128, 0]).max() < 6
    assert iou(decoded(mask)[0][1:, ..., 0] > 127, TRUTH[1:]) > 0.9

    (folder,) = cut.save(format="png", crop=True)
    assert sorted(os.listdir(folder)) == [*(f"0000{index}.png" for index in range(5)), "times.csv"]
    assert "3,0.250000" in (folder / "times.csv").read_text()
    alpha = np.asarray(PIL.Image.open(folder / "00002.png"))[..., 3]
    assert alpha.shape[0] < 55 and alpha.sum() / 255 == pytest.approx(TRUTH[2].sum(), rel=0.1)


def test_a_correction_on_one_frame_carries_both_ways(command):
    columns = 60 + 10 * np.arange(5)
    body = np.array([disc(column, 60) for column in columns])
    hat = np.array([disc(column, 32, 13) for column in columns]) & ~body
    write_clip("a.mp4", filmed(body, (hat, (240, 220, 60))))
    cut = segment.cutout_video("a.mp4", [(60, 60), (30, 60)], recipe="photo")
    hatless = cut.correct(3, outside=[(30, 90)])
    assert iou(np.array([cut.mask(index) for index in range(5)]), body | hat) > 0.85
    # The first frame's own click holds there.
    assert iou(np.array([hatless.mask(index) for index in (2, 3, 4)]), body[2:]) > 0.85

    hints = "--box", "55,15,105,82@2", "--outside", "100,30@0.29s"
    assert command("cutout", "a.mp4", "--recipe", "photo", *hints, "-o", "b.mov")[0] == 0
    assert min(map(iou, decoded("b.mov")[0][..., 3] > 127, body)) > 0.85


def test_only_our_own_unchanged_files_are_replaced(command):
    write_clip("a.mp4", FRAMES[:2])
    os.mkdir("segmented")
    Path("mine.webm").write_text("mine")
    assert "not ours" in command("cutout", "a.mp4", *QUICK, "-o", "mine.webm")[1][0]
    on_itself = "-o", "a.mp4", "--background", "red"
    assert "the video itself" in command("cutout", "a.mp4", *QUICK, *on_itself)[1][0]
    assert command("cutout", "a.mp4", *QUICK, "--save-mask")[:2] == (0, [])
    assert "no images" in command("cutout", "segmented")[1][0]
    assert command("cutout", "a.mp4", *QUICK)[:2] == (0, [])
    assert [each.name for each in Path("segmented").glob("[!.]*")] == ["a.cutout.webm"]
    Path("segmented/a.cutout.webm").write_text("edited")
    assert "has been changed" in command("cutout", "a.mp4", *QUICK)[1][0]
    assert Path("segmented/a.cutout.webm").read_text() == "edited"
    assert Path("mine.webm").read_text() == "mine"


@pytest.mark.parametrize(
    "words, message",
    [
        ("a.mp4 -o b.mp4", "cannot be transparent"),
        ("a.mp4 -o b.png", "--format png"),
        ("a.mp4 --inside 5,5@5", "the last is 4"),
        ("a.mp4 --inside 5,5@1:00", "ends at 0.33s"),
        ("a.mp4 --inside 5,5@2.5", "a time such as 2.5s"),
        ("a.mp4 --inside 500,5@1", "not in the picture"),
        ("a.mp4 --time 1 --inside 5,5@1", "one picture"),
        ("a.mp4 --time 1 -o b.webm", "one picture"),
        ("a.mp4 -o b.avi", "cannot write .avi"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_work(words, message, command):
    write_clip("a.mp4")
    status, errors, _ = command("cutout", *words.split(), "--recipe", "photo")
    assert status and message in errors[0] and os.listdir() == ["a.mp4"]


def test_steadying_calms_a_ragged_edge_and_leaves_no_trail(rng):
    columns = [60, 63, 66, 69, 72, 75, 150, 153]
    truth = np.array([disc(column, radius=25) for column in columns])
    ragged = np.array(
        [disc(column + rng.normal(0, 1.2), 48 + rng.normal(0, 1.2), 25) for column in columns]
    )
    ragged[3] |= disc(69, 20, 7)
    mattes = (
        Matte(rgb, np.float32(alpha), rgb, np.empty(0, int))
        for rgb, alpha in zip(filmed(truth), ragged, strict=True)
    )
    alphas = np.array([each.alpha for each in steadied(mattes)])

    def flicker(values):
        return np.abs(values[1:6, :, 3:] - values[:5, :, :-3]).sum()

    assert flicker(alphas) < 0.5 * flicker(np.float32(ragged))
    assert alphas[3, :19].max() < 0.2 and not alphas[6, :, :110].any()
