"""One job of `segment cutout`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from segment.batch.jobs import Job, Outcome
from segment.batch.run import failure, prepare
from segment.batch.video_cutouts import VideoOptions, cut_out_video
from segment.errors import gathered_notes


@dataclass(frozen=True)
class CutoutOptions:
    """As for `Segmentation.cutout` and `Cutout.save`. `file` is a name that the user chose."""

    inside: Sequence[tuple[float, ...]]
    outside: Sequence[tuple[float, ...]]
    box: tuple[float, ...] | None
    background: str | None
    mask: bool
    crop: bool
    file: Path | None = None
    video: VideoOptions = field(default_factory=VideoOptions)


def cut_out(options: CutoutOptions, job: Job) -> list[Outcome]:
    from segment import cutting
    from segment.batch import work
    from segment.cutout.confidence import DOUBTFUL
    from segment.cutout_result import check_writable, cutout_of, write_cutout
    from segment.selection import Count

    prepare()
    ((source, target),) = job.targets.items()
    names = (target.names.folder / f"{name}.cutout.png" for name in target.names)
    try:
        with gathered_notes() as notes:
            if (opened := work.read(source, job)).is_timed:
                return [cut_out_video(options.video, opened, job, notes)]
            options.video.refuse_for_still()
            image = opened.read()
            if options.file:
                check_writable(options.file)
            state = cutting.cut(image, Count(), work.recipe_for(job.settings, [image]))
            strokes = target.layers.get("scribbles")
            cut = cutout_of(state, options.inside, options.outside, options.box, strokes)
            paths = options.file or names
            path, *_ = write_cutout(cut, paths, options.background, options.mask, options.crop)
    except Exception as error:
        return [failure(source, error)]
    detail = f"the subject covers {cut.mask.mean():.0%}"
    doubt = cut.confidence if cut.confidence < DOUBTFUL else None
    return [
        Outcome(source, "done", detail, path, tuple(notes), doubt=doubt, doubt_about="the cut-out")
    ]
