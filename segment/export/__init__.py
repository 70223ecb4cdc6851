"""Results for the next tool. Each kind's module loads only when it is asked for."""

from collections.abc import Sequence
from importlib import import_module

from segment.errors import InputError, check_choice
from segment.export.labelled import Labelled
from segment.image.source import LazyImage, Source
from segment.store.transaction import StagedPath

# Each kind's module and writer, and the numbers of axes that it takes.
WRITERS = {
    "masks": ("pictures", "write_masks", (1, 2, 3, 4)),
    "cutouts": ("pictures", "write_cutouts", (2,)),
    "csv": ("table", "write_table", (2, 3)),
    "coco": ("coco", "write_coco", (2,)),
    "geojson": ("geojson", "write_geojson", (2,)),
    "rois": ("rois", "write_rois", (2, 3)),
}


def takes(kind: str, source: Source) -> bool:
    if source.is_timed or isinstance(source, LazyImage):
        return kind == "csv" or (
            kind == "geojson" and len(source.shape) == 2 and not source.is_timed
        )
    return kind == "boundaries" or len(source.shape) in WRITERS[kind][2]


def check(kinds: Sequence[str], source: Source) -> None:
    for kind in kinds:
        check_choice(kind, ("boundaries", *WRITERS), "export")
        if not takes(kind, source):
            what = f"{len(source.shape)}-D images{' in tiles' * isinstance(source, LazyImage)}"
            what = "time-lapses" if source.is_timed else what
            others = ", ".join(name for name in WRITERS if takes(name, source))
            raise InputError(f"the {kind} export is not for {what}, which have {others}")


def write_all(stage: StagedPath, kinds: Sequence[str], labelled: Labelled) -> None:
    for kind, (module, name, _) in WRITERS.items():
        if kind in kinds:
            getattr(import_module(f"{__name__}.{module}"), name)(stage, labelled)
