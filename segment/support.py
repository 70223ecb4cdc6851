"""What each kind of result cannot do, and the one place that refuses it.

A result has several kinds at once: its source's ("whole", "tiles" or "frames"), its partition
stage's ("nested", "direct" or "objects"), and perhaps "volume" or "joint".
"""

from segment.errors import InputError, worded

# For each ability: the words for lacking it, and the kinds that do.
LACKS = {
    "one image": ("is not one image", ("frames",)),
    "graph": ("has no single graph", ("tiles", "frames")),
    "split": ("cannot be split", ("tiles",)),
    "correct": ('can be corrected only with the "objects" recipe', ("tiles",)),
    "scribbles": ("takes no scribbles", ("tiles", "joint", "objects")),
    "features": ("takes no feature map", ("tiles", "frames")),
    "superpixels": ("takes no superpixels of your own", ("tiles", "frames")),
    "levels": ("has no levels", ("joint", "direct", "objects")),
    "boundaries": ("has no boundary strengths", ("tiles", "frames", "joint", "direct", "objects")),
    "cutout": ("has no cut-out", ("tiles", "frames", "volume")),
    "explore": ("is too large to explore", ("tiles",)),
    "frame": ("has no frames", ("whole", "tiles")),
    "plane": ("cannot be exported in a 2-D format", ("volume",)),
}
MERGING = 'use "photo", "intensity" or "deep"'
# For each kind: its name, and what to do instead, in the command and in Python.
ADVICE = {
    "whole": ("a single image", "add --frames if it has some", "pass frames=True if it has some"),
    "tiles": ("an image that is cut in tiles", *["crop it or scale it down"] * 2),
    "frames": (
        "a time-lapse",
        "choose a frame with --time",
        "choose a frame with time=, or take a result's with .frame(index)",
    ),
    "volume": ("a volume", *["take a slice of it first"] * 2),
    "joint": ("a joint cut", "cut the image without --joint", "cut the image with ncut"),
    "direct": ("a recipe that cuts straight to k", MERGING, MERGING),
    "objects": ('the "objects" recipe', *[f"correct its result, or {MERGING}"] * 2),
}


def supports(ability: str, *kinds: str) -> bool:
    """Whether a result of all these kinds has an ability, which is a key of `LACKS`."""
    return set(kinds).isdisjoint(LACKS[ability][1])


def require(ability: str, *kinds: str) -> None:
    """Raise an InputError that says what to do instead, unless these kinds have the ability."""
    for kind in kinds:
        if not supports(ability, kind):
            name, *advice = ADVICE[kind]
            raise InputError(f"{name} {LACKS[ability][0]}; {worded(*advice)}")
