"""Surveys one image of a batch: what it looks like, and what it shows of objects."""

from pathlib import Path, PurePosixPath

from segment.assay.nuclear_channel import channel_scores
from segment.batch import work
from segment.batch.appearance import appearance_of
from segment.batch.jobs import Job, Survey
from segment.batch.run import prepare
from segment.errors import gathered_notes
from segment.objects.scale import MOST_EVIDENCE
from segment.objects.survey import survey_field
from segment.scale.sample import sample_of


def survey_of(job: Job) -> Survey | None:
    """Return the survey of a job's image, or None if it has nothing to choose or cannot be read."""
    prepare()
    try:
        with gathered_notes():
            return _survey(job)
    except Exception:  # cutting it will name the cause
        return None


def _survey(job: Job) -> Survey | None:
    settings, ((path, target),) = job.settings, job.targets.items()
    source = work.read(path, job)
    image = sample_of(source)
    if is_counted := settings.recipe_name == "objects":
        folder = Path(settings.model) if settings.model else None
        evidence, scores = (
            MOST_EVIDENCE,
            channel_scores(source, image, settings.cell_channel, folder),
        )
        if not scores:
            return None
    else:
        found = survey_field(image)
        evidence, scores = found.evidence, found.channel_scores
    is_scan = source.geometry.kind == "nifti"
    form = len(source.space), image.pixels.dtype.name, len(scores), image.channels, is_scan
    return Survey(
        " ".join(map(str, (*form, is_counted, settings.cell_channel))),
        source.channel_names if scores else (),
        source.space[-2:],
        appearance_of(image),
        round(float(evidence), 3),
        tuple(round(float(score), 3) for score in scores),
        str(PurePosixPath(target.title).parent),
    )
