"""What the page is told of a result: plain values and arrays, for one plane at a time."""

import math
from functools import cached_property, lru_cache, partial
from io import BytesIO
from typing import Any

import numpy as np
import PIL.Image
from scipy import ndimage

from segment._runtime.arrays import Array, label_sums
from segment.cutout_result import cutout_of
from segment.editing import frame_window
from segment.explorer.marks import is_confirmed
from segment.graph.image_graph import SuperpixelGraph
from segment.image.channels import channel_names
from segment.image.display import to_rgb
from segment.image.runs import Runs
from segment.labels.nodes import NodeLabels
from segment.objects.clicks import REACH, usual_diameter
from segment.partition.nested import NestedPartition
from segment.render import colours
from segment.render.preview import display_ranges
from segment.selection import Count, Hints, Level, Recut
from segment.state import ResultState

Message = dict[str, Any]

MOST_REGIONS = 600  # that the slider reaches
LOSSLESS_PIXELS, LONGEST_SIDE = 2_500_000, 8192
MOST_VALUES, VECTORS, VECTOR_SIDE, THUMBNAIL_SIDE = 120, 12, 160, 192


def encoded(rgb: Array, longest: int = LONGEST_SIDE) -> bytes:
    picture, buffer = PIL.Image.fromarray(rgb), BytesIO()
    picture.thumbnail((longest, longest))
    if picture.width * picture.height > LOSSLESS_PIXELS or longest == THUMBNAIL_SIDE:
        picture.save(buffer, "JPEG", quality=90)
    else:
        picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _runs(runs: Runs) -> Message:
    return {"starts": runs.starts.astype(np.int32), "values": runs.values.astype(np.int32)}


def _nothing() -> Message:
    return _runs(Runs.of(np.array([-1])))


class LabelView:
    """Of a result that is shown by its labels alone. It serves all the edits of one cut."""

    def __init__(self, result: ResultState) -> None:
        self.shape, self._first = result.source.shape, result
        self.planes = math.prod(self.shape[:-2])

    @cached_property
    def _rgb(self) -> Array:
        image = self._first.source.read_or_blank()
        return to_rgb(image.pixels, image.colour, image.mask).reshape(-1, *self.shape[-2:], 3)

    def picture(self, plane: int) -> Array:
        return self._rgb[plane]

    def scene(self, plane: int) -> Message:
        """What no edit changes."""
        source = self._first.source
        return {
            "rows": self.shape[-2],
            "columns": self.shape[-1],
            "plane": plane,
            "planes": self.planes,
            "frames": self.shape[0] if source.is_timed else 1,
            "recipe": self._first.recipe.name,
            "findsObjects": self._first.recipe.kind == "objects",
            "spacing": list(source.spacing),
            "unit": source.unit,
            "palette": colours.PALETTE.ravel().astype(np.int32),
            "picture": encoded(self.picture(plane)),
            "nodes": _nothing(),
            "pairs": np.empty(0, np.int32),
            "tree": None,
        }

    def state(self, result: ResultState, plane: int) -> Message:
        found = self._labels(result, plane)
        areas, steps = found["table"]["areas"], np.array(result.source.spacing)
        diameter = usual_diameter(areas, steps / steps[-1]) if len(areas) else 0
        return {
            "classes": list(result.classes.items()),
            "named": sorted(result.selection.named),
            "isConfirmed": is_confirmed(result.selection.edits),
            "kept": sorted(result.selection.worked_on),
            "total": result.n_segments,
            "count": 0,
            "clickReach": REACH * diameter,
        } | found

    def _labels(self, result: ResultState, plane: int) -> Message:
        image, labels = result.source.read_or_blank(), result.labels.read()
        paint = labels.reshape(-1, *self.shape[-2:])[plane]
        return _measured(labels, image.pixels, channel_names(image), paint)

    def spectrum(self, plane: int) -> Message:
        return {"values": [], "vectors": []}


def _measured(labels: Array, pixels: Array, channels: list[str], paint: Array) -> Message:
    names, index = np.unique(labels, return_inverse=True)
    return {
        "ofNodes": np.empty(0, np.int32),
        "paint": _runs(Runs.of(paint)),
        "table": _table(names, label_sums(index.ravel(), pixels, len(names)), channels),
    }


def _table(names: Array, sums: Array, channels: list[str]) -> Message:
    kept = (names > 0) & (sums[:, 0] > 0.5)
    return {
        "labels": names[kept].astype(np.int32),
        "areas": sums[kept, 0],
        "means": (sums[kept, 1:] / sums[kept, :1]).ravel(),
        "channels": channels,
    }


class FrameView(LabelView):
    """Of a time-lapse, one frame at a time. Its planes run through each frame's depth in turn."""

    def __init__(self, result: ResultState) -> None:
        super().__init__(result)
        self._depth = self.planes // self.shape[0]
        self._ranges = display_ranges(result)
        self._images = lru_cache(maxsize=2)(partial(result.source.read_or_blank, ()))

    def picture(self, plane: int) -> Array:
        frame, depth = divmod(plane, self._depth)
        image = self._images(frame)
        rgb = to_rgb(image.pixels, image.colour, image.mask, self._ranges)
        return rgb.reshape(-1, *self.shape[-2:], 3)[depth]

    def _labels(self, result: ResultState, plane: int) -> Message:
        image = self._images(plane // self._depth)
        labels = result.labels.read(frame_window(result, plane // self._depth))[0]
        paint = labels.reshape(-1, *self.shape[-2:])[plane % self._depth]
        found = _measured(labels, image.pixels, channel_names(image), paint)
        return found | {"total": len(found["table"]["labels"])}


class NodeView(LabelView):
    """Of a solved result. The page holds its map of nodes, so an edit sends only their labels."""

    def __init__(self, result: ResultState) -> None:
        super().__init__(result)
        self._solved, self._image = result.solved, result.source.read_or_blank()
        self._nodes = self._solved.graph.nodes.reshape(-1, *self.shape[-2:])
        self._has_regions = isinstance(self._solved.partition.image_graph, SuperpixelGraph)
        self._matte: tuple[Hints, Message] | None = None
        self._node_sums = label_sums(
            self._nodes.ravel(), self._image.pixels, self._solved.graph.n_nodes
        )

    def scene(self, plane: int) -> Message:
        scene, found = self._solved.partition.image_graph, super().scene(plane)
        if isinstance(scene, SuperpixelGraph):
            pairs = scene.rag.pairs.T.ravel().astype(np.int32)
            found |= {
                "nodes": _runs(Runs.of(self._nodes[plane])),
                "pairs": pairs,
                "tree": self._tree,
            }
        return found

    @cached_property
    def _tree(self) -> Message | None:
        if not isinstance(nested := self._solved.partition, NestedPartition):
            return None
        tree, sizes = nested.hierarchy, self._solved.graph.sizes
        most = max(min(MOST_REGIONS, tree.n_leaves), self._count(self._first))
        chosen = colours.descent(tree, nested.image_graph.rag.pairs, sizes, most)
        return {
            "parents": tree.parents.astype(np.int32),
            "sizes": sizes.astype(float),
            "colours": chosen.astype(np.int32),
            "least": tree.count_at(2),
            "most": most,
        }

    def _count(self, result: ResultState) -> int:
        """Where the slider stands."""
        if not isinstance(nested := self._solved.partition, NestedPartition):
            return 0
        for step in reversed((result.selection.request, *result.selection.edits)):
            if isinstance(step, Recut | Count) and step.count:
                return step.count
            if isinstance(step, Level | Count):
                return nested.hierarchy.count_at(
                    step.level if isinstance(step, Level) else nested.level
                )
        return max(result.n_segments, 1)

    def _labels(self, result: ResultState, plane: int) -> Message:
        labelling, pixels = result.node_labels, self._image.pixels
        hosts = self._nodes.take(labelling.pixels)
        own = pixels.reshape(-1, pixels.shape[-1])[labelling.pixels]
        names = np.union1d(np.append(labelling.of_nodes, 0), np.unique(labelling.of_pixels))
        of_nodes = np.searchsorted(names, labelling.of_nodes)
        sums = label_sums(of_nodes, self._node_sums, len(names))[:, 1:]
        sums += label_sums(np.searchsorted(names, labelling.of_pixels), own, len(names))
        sums -= label_sums(np.append(of_nodes, 0)[hosts], own, len(names))
        table = _table(names, sums, channel_names(self._image))
        return self._layer(labelling, plane) | {
            "table": table,
            "count": self._count(result),
        }

    def _layer(self, labelling: NodeLabels, plane: int) -> Message:
        """Labels by node with the pixels that differ, or else all by pixel."""
        if not self._has_regions:
            labels = labelling.paint().reshape(self._nodes.shape)[plane]
            return {"ofNodes": np.empty(0, np.int32), "paint": _runs(Runs.of(labels))}
        size = self._nodes[0].size
        span = slice(*np.searchsorted(labelling.pixels, [plane * size, (plane + 1) * size]))
        pixels, labels = labelling.pixels[span] - plane * size, labelling.of_pixels[span]
        paint = Runs.of_pixels(self.shape[-2:], pixels, labels, blank=-1)
        return {"ofNodes": labelling.of_nodes.astype(np.int32), "paint": _runs(paint)}

    def subject(self, result: ResultState) -> Message:
        """A cut-out's hints, and the alpha of the file that they give."""
        hints = result.selection.hints
        if not self._matte or self._matte[0] != hints:
            self._matte = hints, _runs(Runs.of(cutout_of(result).rgba[..., 3]))
        marks = {"inside": hints.inside, "outside": hints.outside, "box": hints.box}
        return marks | {"alpha": self._matte[1]}

    def spectrum(self, plane: int) -> Message:
        """Eigenvectors that are not constant, each from −1 to 1 over its piece of the picture."""
        spectrum, shown = self._solved.spectrum, list[Message]()
        step = 1 + max(self.shape[-2:]) // 1024
        nodes = self._nodes[plane, ::step, ::step]
        for part in [part for part in spectrum.parts if len(part.columns) > 1][:VECTORS]:
            values = np.zeros(self._solved.graph.n_nodes + 1)
            for box in ndimage.find_objects(np.isin(nodes, part.nodes).view(np.uint8)):
                thinning = 1 + max(nodes[box].shape) // VECTOR_SIDE
                pairs = list(zip(part.columns, part.vectors.T, strict=True))
                for column, vector in pairs[1 : VECTORS + 1 - len(shown)]:
                    values[part.nodes] = vector / np.abs(vector).max()
                    picture = colours.diverging(values[nodes[box][::thinning, ::thinning]])
                    shown.append(
                        {"value": float(spectrum.values[column]), "picture": encoded(picture)}
                    )
        return {"values": spectrum.values[-MOST_VALUES:].tolist(), "vectors": shown}
