"""A data set's split into images for training and for validation."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Split:
    """The `share` of the images that is held out for validation, and the `seed` to pick it."""

    share: float = 0.2
    seed: int = 0

    def of(self, groups: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """The names for training and for validation, from each name's group.

        A group, such as a video's frames, is not parted unless it is the only one. Each side has
        at least one image, so a single image is in both, as all are with a share of 0.
        """
        names = list(groups)
        if len(names) < 2 or not self.share:
            return names, names
        # By a digest, so that most images keep their side as the data set grows.
        ranked = sorted(set(groups.values()), key=self._rank)
        if len(ranked) == 1:  # its last frames
            groups, ranked = dict(zip(names, names, strict=True)), names[::-1]
        held = set(ranked[: min(max(round(self.share * len(ranked)), 1), len(ranked) - 1)])
        training = [name for name in names if groups[name] not in held]
        return training, [name for name in names if groups[name] in held]

    def _rank(self, group: str) -> bytes:
        return hashlib.sha256(f"{self.seed} {group}".encode(errors="replace")).digest()
