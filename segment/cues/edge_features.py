"""What the learned model is told about each border, grouped by cue."""

import numpy as np

from segment.superpixels.rag import RAG, KWay

Array = np.ndarray


def _log(values: Array, floor: float) -> Array:
    return np.log(np.maximum(values, 0) + floor)


def _spread(rag: RAG, name: str) -> Array:
    """Each region's variance of a cue whose squared length is carried as `name`²."""
    means = rag.inside[name]
    return np.maximum(rag.inside[f"{name}²"][:, 0] - np.einsum("ij,ij->i", means, means), 0)


def unlike_kinds(rag: RAG) -> Array:
    """For each border, the distance between its sides' mean DINOv2 features, as unit vectors."""
    kinds = rag.inside["kind"]
    return rag.distance(kinds / (np.linalg.norm(kinds, axis=1, keepdims=True) + 1e-9))


def evidence(rag: RAG, kway: KWay | None = None) -> dict[str, Array]:
    """A (measures, borders) array for each cue that the regions carry, and for the k-way cut.

    Where a measure belongs to one region, the smaller side's comes first.
    """
    inside, along, total = rag.inside, rag.along, rag.area.sum()
    sides = rag.sides
    perimeter = rag.around(rag.length) + 1e-9

    def measures(of_borders: list[Array], of_regions: list[Array]) -> Array:
        each = np.array(of_regions, np.float32).take(sides, axis=1)
        return np.concatenate([np.array(of_borders, np.float32), *each])

    def outline(values: Array) -> Array:
        return rag.around(values * rag.length) / perimeter

    def likeness(name: str, floor: float) -> Array:
        distance, spread = rag.distance(rag.inside[name]), _spread(rag, name)
        pooled = spread[sides].sum(axis=0) + floor**2
        return measures(
            [
                _log(distance, floor),
                _log(distance**2 / pooled, 0.05),
                rag.distance(rag.inside[f"{name} mix"]),
            ],
            [_log(spread, floor**2), _log(outline(distance), floor)],
        )

    def contours(name: str) -> Array:
        return measures(
            [_log(along[name][:, 0], 0.01), *along[name].T],
            [_log(inside[name][:, 0], 0.01), outline(along[name][:, 0])],
        )

    area = rag.area
    offsets = np.abs(rag.difference(rag.position).T) / np.sqrt(total)
    on_frame = np.sqrt(inside["frame"][:, 0] * np.sqrt(area))
    steps = _log(np.abs(rag.difference(rag.inside["colour"]).T), 1)
    shading = measures(
        [*steps, _log(along["slope"][:, 0], 0.3)], [_log(inside["slope"][:, 0], 0.3)]
    )
    found = {
        "shape": measures(
            [
                np.log(rag.length),
                *np.sqrt(rag.length / perimeter[sides]),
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
        shares, unlike = area / total, unlike_kinds(rag)
        centred = inside["kind"] - shares @ inside["kind"]
        oddness = np.linalg.norm(centred, axis=1) + 1e-3
        found["deep kind"] = measures(
            [unlike, _log(unlike, 0.03), rag.distance(centred / oddness[:, None])],
            [np.linalg.norm(inside["kind"], axis=1), oddness, outline(unlike)],
        )
        weakest = np.zeros(len(rag))
        np.maximum.at(weakest, rag.pairs.ravel(), np.tile(1 - along["outline"][:, 0], 2))
        overall = [*(shares @ inside[name][:, 0] for name in ("outline", "contour")), len(rag)]
        found["deep setting"] = measures(
            [np.full(len(unlike), np.log(value + 1e-3)) for value in overall], [weakest]
        )
        found["deep objects"] = measures(
            [*np.abs(rag.difference(inside["objects"]).T)], [*inside["objects"].T]
        )
    if "chance" in along:
        found["chance"] = measures([*along["chance"].T], [outline(along["chance"][:, 0])])
    if kway is not None:
        found["spectrum"] = measures(
            [kway.taken, kway.contrast, _log(rag.distance(kway.embedding), 0.05)],
            [outline(kway.contrast)],
        )
    return found
