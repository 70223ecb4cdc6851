"""What the learned model is told about each border, grouped by cue."""

import numpy as np

from segment.regions.regions import KWay, Regions

Array = np.ndarray


def _log(values: Array, floor: float) -> Array:
    return np.log(np.maximum(values, 0) + floor)


def _spread(regions: Regions, name: str) -> Array:
    """Each region's variance of a cue whose squared length is carried as `name`²."""
    means = regions.inside[name]
    return np.maximum(regions.inside[f"{name}²"][:, 0] - np.einsum("ij,ij->i", means, means), 0)


def unlike_kinds(regions: Regions) -> Array:
    """For each border, the distance between its sides' mean DINOv2 features, as unit vectors."""
    kinds = regions.inside["kind"]
    return regions.distance(kinds / (np.linalg.norm(kinds, axis=1, keepdims=True) + 1e-9))


def evidence(regions: Regions, kway: KWay | None = None) -> dict[str, Array]:
    """A (measures, borders) array for each cue that the regions carry, and for the k-way cut.

    Where a measure belongs to one region, the smaller side's comes first.
    """
    inside, along, total = regions.inside, regions.along, regions.area.sum()
    sides = regions.sides
    perimeter = regions.around(regions.length) + 1e-9

    def measures(of_borders: list[Array], of_regions: list[Array]) -> Array:
        each = np.array(of_regions, np.float32).take(sides, axis=1)
        return np.concatenate([np.array(of_borders, np.float32), *each])

    def outline(values: Array) -> Array:
        return regions.around(values * regions.length) / perimeter

    def likeness(name: str, floor: float) -> Array:
        distance, spread = regions.distance(regions.inside[name]), _spread(regions, name)
        pooled = spread[sides].sum(axis=0) + floor**2
        return measures(
            [
                _log(distance, floor),
                _log(distance**2 / pooled, 0.05),
                regions.distance(regions.inside[f"{name} mix"]),
            ],
            [_log(spread, floor**2), _log(outline(distance), floor)],
        )

    def contours(name: str) -> Array:
        return measures(
            [_log(along[name][:, 0], 0.01), *along[name].T],
            [_log(inside[name][:, 0], 0.01), outline(along[name][:, 0])],
        )

    area = regions.area
    offsets = np.abs(regions.difference(regions.position).T) / np.sqrt(total)
    on_frame = np.sqrt(inside["frame"][:, 0] * np.sqrt(area))
    steps = _log(np.abs(regions.difference(regions.inside["colour"]).T), 1)
    shading = measures(
        [*steps, _log(along["slope"][:, 0], 0.3)], [_log(inside["slope"][:, 0], 0.3)]
    )
    found = {
        "shape": measures(
            [
                np.log(regions.length),
                *np.sqrt(regions.length / perimeter[sides]),
                *np.minimum(offsets, 1),
            ],
            [np.log(area / total), np.log(perimeter / np.sqrt(area) + 0.1), on_frame],
        ),
        "contour": contours("contour"),
        "colour": np.concatenate([likeness("colour", 1), shading]),
        "texture": likeness("texture", 0.1),
    }
    if "objects" in inside:
        found["deep"] = np.concatenate(
            [
                likeness("objects", 0.1),
                likeness("tokens", 0.05),
                measures(
                    [*along["outline"].T, _log(along["outline"][:, 0], 0.01)],
                    [_log(inside["outline"][:, 0], 0.01), outline(along["outline"][:, 0])],
                ),
            ]
        )
        found["deep contour"] = contours("deep contour")
        shares, unlike = area / total, unlike_kinds(regions)
        centred = inside["kind"] - shares @ inside["kind"]
        oddness = np.linalg.norm(centred, axis=1) + 1e-3
        found["deep kind"] = measures(
            [unlike, _log(unlike, 0.03), regions.distance(centred / oddness[:, None])],
            [np.linalg.norm(inside["kind"], axis=1), oddness, outline(unlike)],
        )
        weakest = np.zeros(len(regions))
        np.maximum.at(weakest, regions.pairs.ravel(), np.tile(1 - along["outline"][:, 0], 2))
        overall = [*(shares @ inside[name][:, 0] for name in ("outline", "contour")), len(regions)]
        found["deep setting"] = measures(
            [np.full(len(unlike), np.log(value + 1e-3)) for value in overall], [weakest]
        )
        found["deep objects"] = measures(
            [*np.abs(regions.difference(inside["objects"]).T)], [*inside["objects"].T]
        )
    if "chance" in along:
        found["chance"] = measures([*along["chance"].T], [outline(along["chance"][:, 0])])
    if kway is not None:
        found["spectrum"] = measures(
            [kway.taken, kway.contrast, _log(regions.distance(kway.embedding), 0.05)],
            [outline(kway.contrast)],
        )
    return found
