"""One job of `segment cutout`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from segment.batch.jobs import Job, Outcome
from segment.batch.run import failure, prepare
from segment.errors import gathered_notes


@dataclass(frozen=True)
class CutoutOptions:
    """As for `Segmentation.cutout` and `Cutout.save`. `file` is a name that the user chose."""

    inside: Sequence[tuple[float, ...]]
    outside: Sequence[tuple[float, ...]]
    box: tuple[float, ...] | None
    background: str | None
    mask: bool
    file: Path | None = None


def cut_out(wishes: CutoutOptions, job: Job) -> list[Outcome]:
    from segment.api import ncut
    from segment.batch import work

    prepare()
    ((source, target),) = job.targets.items()
    names = (target.names.folder / f"{name}.cutout.png" for name in target.names)
    try:
        with gathered_notes() as notes:
            image = work.read(source, job).read()
            result = ncut(image, recipe=work.recipe_for(job.settings, [image]))
            cut = result.cutout(
                wishes.inside, wishes.outside, wishes.box, target.layers.get("scribbles")
            )
            path, *_ = cut.write(
                [wishes.file] if wishes.file else names, wishes.background, wishes.mask
            )
    except Exception as error:
        return [failure(source, error)]
    detail = f"the subject covers {cut.mask.mean():.0%}"
    return [Outcome(source, "done", detail, path, tuple(notes))]
