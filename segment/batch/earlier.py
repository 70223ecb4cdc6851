"""What earlier runs left for a job: finished work to skip, edits to keep, stale counts to clear."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from segment.about import VERSION
from segment.batch.jobs import Job, Outcome, Status
from segment.errors import InputError
from segment.io.files import file_digest
from segment.store.naming import OverwritePolicy
from segment.store.ownership import SavedResult
from segment.store.transaction import ResultPaths

SWITCHED = "switched "  # before a job's fingerprint, once the explorer has changed its recipe


class PixelMatcher:
    """Tells whether records are of the pixels in a job's file, even if its other bytes changed."""

    def __init__(self, job: Job, source: Path) -> None:
        self._source, self._file_digest = source, job.digests[source]
        self._pixels: dict[str, tuple[list[int], str] | None] = {}  # by the options for reading

    def matches(self, record: Mapping[str, Any]) -> bool:
        read = record["read"]
        if "file_digest" not in read:  # format 1 kept no digests
            return record["source"] == self._source.name
        if read["file_digest"] == self._file_digest:
            return True
        if (key := repr(read["options"])) not in self._pixels:
            from segment.io.read import read_image  # a batch that has no work loads no NumPy

            self._pixels[key] = None
            with suppress(InputError):
                image = read_image(self._source, **read["options"])
                self._pixels[key] = list(image.shape), image.digest
        return self._pixels[key] == (record["shape"], read["pixel_digest"])


def fingerprint_then(job: Job, source: Path, record: Mapping[str, Any]) -> str:
    """The fingerprint that a job had while its file was as a record notes it."""
    earlier = replace(job)
    digest = record["read"].get("file_digest", job.digests[source])
    vars(earlier)["digests"] = job.digests | {source: digest}
    return earlier.fingerprint


def summary(records: Sequence[Mapping[str, Any]]) -> str:
    """A line on what the results with these records hold, and by which recipe."""
    counts = ", ".join(str(record["n_segments"]) for record in records)
    noun = "object" if _recipe_of(records[0]) == "objects" else "segment"
    assay = records[0]["settings"].get("assay", {})
    noun = noun if assay.get("cell_channel") is None and assay.get("expand") is None else "cell"
    frames = f" over {records[0]['shape'][0]} frames" * (records[0].get("pieces") == "frames")
    return f"{counts} {noun}{'' if counts == '1' else 's'}{frames} by {_method(records[0])}"


def outcome_of(
    source: Path, status: Status, records: Sequence[Mapping[str, Any]], written: Path
) -> Outcome:
    """The outcome for an image whose results have these records. One with edits is no doubt."""
    detail = "up to date with " * (status == "skipped") + summary(records)
    outcome = Outcome(source, status, detail, written, (), _method(records[0]))
    unchecked = [each for each in records if "confidence" in each and not each["edits"]]
    if not unchecked:
        return outcome
    worst = min(unchecked, key=lambda record: record["confidence"])
    is_of_count = "counted_in" in worst and worst.get("count_confidence", 0) <= worst["confidence"]
    return replace(
        outcome,
        doubt=worst["confidence"] if worst.get("doubtful") else None,
        doubt_about="the count" if is_of_count else "the labelling",
        confidence=worst["confidence"],
    )


def _recipe_of(record: Mapping[str, Any]) -> str:
    return str(record["settings"].get("recipe", {}).get("name", "custom"))


def _method(record: Mapping[str, Any]) -> str:
    """A result's recipe, and the channel that it counted in."""
    names = record.get("channel_names", ())
    named = dict(zip(record["read"]["options"].get("channels") or count(), names, strict=False))
    channels = [
        f"{number} ({named[number]})" if named.get(number) else str(number)
        for number in record.get("counted_in", ())
    ]
    where = f" in channel{'s' * (len(channels) > 1)} {' and '.join(channels)}" * bool(channels)
    how = "model" if "model" in record["settings"] else f"{_recipe_of(record)} recipe"
    return f"the {how}{where}"


def same_cut(job: Job, source: Path) -> Iterator[tuple[str, list[SavedResult]]]:
    """The names that hold this job's labels, perhaps with edits or with other exports."""
    for name, found in job.targets[source].names.in_use() if not job.force else ():
        if all(
            each.record
            and each.record["fingerprint"] == job.fingerprint
            and each.is_of(str(source), job.digests[source])
            and _has_same_companions(each.record, source)
            for each in found
        ):
            yield name, found


def same_pixels(job: Job, source: Path) -> Iterator[list[SavedResult]]:
    """The edited results of this job from before its file changed, though not in its pixels."""
    matcher = PixelMatcher(job, source)
    for _, found in job.targets[source].names.in_use() if not job.force else ():
        if any(each.is_worked_on for each in found) and all(
            each.record
            and each.record["fingerprint"] != job.fingerprint
            and each.record["fingerprint"] == fingerprint_then(job, source, each.record)
            and each.is_of(str(source), "")
            and matcher.matches(each.record)
            for each in found
        ):
            yield found


def with_work(job: Job, source: Path) -> list[SavedResult]:
    """The results of an image's pixels that hold a person's work, however they were cut.

    The latest is first.
    """
    target, matcher = job.targets[source], PixelMatcher(job, source)
    found = [each for _, family in target.names.in_use() for each in family]
    found += [SavedResult(ResultPaths(target.names.folder / base)) for base in target.siblings]
    own = [
        each
        for each in found
        if each.record
        and each.has_work
        and each.is_of(str(source), job.digests[source])
        and all(
            each.record["read"].get("options", {}).get(name) == getattr(job.settings, name)
            for name in ("series", "time")
        )
        and matcher.matches(each.record)
    ]
    return sorted(own, key=lambda each: each.rank, reverse=True)


def _has_same_companions(record: Mapping[str, Any], source: Path) -> bool:
    """Whether the other files of its set are as they were. Only reading it tells which they are."""
    companions = record["read"].get("companions", {})
    paths = {source.parent / name: digest for name, digest in companions.items()}
    return all(path.is_file() and file_digest(path) == digest for path, digest in paths.items())


def finished(job: Job, source: Path) -> Outcome | None:
    """The outcome for an image whose results are up to date, or None if it needs work."""
    for name, found in same_cut(job, source):
        records = [each.record or {} for each in found]
        if all(
            each.is_complete
            and each.is_current
            and not each.may_be_misread
            and record["outputs"].get("style") == job.settings.overlay
            and set(job.settings.export) <= set(record["outputs"].get("export", ()))
            and (record["versions"].get("segment") == VERSION or each.is_worked_on)
            for each, record in zip(found, records, strict=True)
        ):
            if stale := _siblings(job, source, name):
                with stale[0].locked():
                    clear_stale(job, source, name)
            base = job.targets[source].names.folder / f"{name}.*"
            return outcome_of(source, "skipped", records, base)
    return None


def _siblings(job: Job, source: Path, name: str) -> list[ResultPaths]:
    target = job.targets[source]
    return [
        ResultPaths(target.names.folder / base)
        for base in target.siblings
        if re.fullmatch(rf"{re.escape(name)}(\.k\d+)?", base)
        and base.removeprefix(name) not in target.names.suffixes
    ]


def clear_stale(job: Job, source: Path, name: str) -> None:
    """Remove what the command wrote for this image at other counts. The lock must be held."""
    for place in _siblings(job, source, name):
        place.recover()
        saved = SavedResult(place)
        if (
            saved.record
            and saved.record["fingerprint"]
            and not OverwritePolicy(str(source), job.digests[source]).conflict(saved)
        ):
            with place.transaction([*saved.parts, "json"]):
                pass
