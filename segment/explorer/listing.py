"""Finds what there is to explore: the inputs, their results, and the files that were dropped."""

import os
from pathlib import Path

from segment.batch.jobs import Outcome
from segment.batch.plan import plan
from segment.batch.search import results_under
from segment.batch.settings import Settings
from segment.errors import InputError
from segment.explorer.items import Broken, Earlier, EditedResults, Item, Picture
from segment.store import class_list
from segment.store.ownership import is_output

UPLOADS = "uploads"  # the folder, within the output's, of the files that were dropped


def items_in(inputs: list[Path], output: Path, settings: Settings) -> list[Item]:
    """The inputs' items by title, and then the files that were dropped on earlier pages."""
    edited, uploads = EditedResults(), output.absolute() / UPLOADS
    paths = sorted(uploads.iterdir()) if uploads.is_dir() else []
    dropped = {
        os.path.realpath(path): Picture(job, edited, is_dropped=True)
        for path in paths
        if path.is_file() and not path.name.startswith(".")
        for job in plan([path], output, settings)[0]
    }
    named = _named(inputs, output, settings, edited) if inputs else []
    named = [each for each in named if not each.path or os.path.realpath(each.path) not in dropped]
    return [*named, *dropped.values()]


def home_of(items: list[Item], output: Path) -> Path:
    """Where the list of classes is kept: with the results, if only those were named."""
    named = [each for each in items if not each.is_dropped and not isinstance(each, Broken)]
    folders = [each.place.base.parent for each in named if isinstance(each, Earlier)]
    if not named or len(folders) < len(named):
        return output.absolute()
    common = Path(os.path.commonpath(folders))
    listed = (each for each in (common, *common.parents) if (each / class_list.NAME).exists())
    return next(listed, common)


def _named(
    inputs: list[Path], output: Path, settings: Settings, edited: EditedResults
) -> list[Item]:
    """Images, and the results that lie among them or were named. Those stand for their images."""
    inputs, failures = [Path(os.path.abspath(path)) for path in inputs], list[Outcome]()
    records = [
        path for path in inputs if path.name.endswith((".json", ".state.npz")) or is_output(path)
    ]
    searched = [path for path in inputs if path.is_dir() or path in records]
    found = [each for path in searched for each in results_under(path, failures)]
    images = [path for path in inputs if path not in records]
    jobs, unread = plan(images, output, settings) if images else ([], [])
    items: list[Item] = []
    pictures = {os.path.realpath(*job.targets): Picture(job, edited) for job in jobs}
    homes = {name: each.job.targets[each.path].names.folder for name, each in pictures.items()}
    for saved in found:
        record, base = saved.record or {}, saved.paths.base
        source = os.path.realpath(saved.source_path)
        if homes.get(source) != base.parent:
            pictures.pop(source, None)
            items.append(Earlier(record.get("title") or base.name, saved.paths, Path(source)))
    items = sorted([*items, *pictures.values()], key=lambda item: item.title.casefold())
    failures += [each for each in unread if each.source not in inputs or not items]
    failures += [Outcome(path, "failed", "not a result's record") for path in records if not found]
    if not items:
        raise InputError(f"{failures[0].source}: {failures[0].detail}")
    return items + [Broken(each.source.name, each.detail) for each in failures]
