"""The graph builders as functions, for any input that `ncut` or `cluster` takes."""

from typing import Any

from segment.compute import serial_blas
from segment.cues.plain import Intensity
from segment.graph.graph import Graph
from segment.graph.pixels import Pixels
from segment.graph.points import Similarity
from segment.graph.superpixels import Superpixels
from segment.image import ChannelAxis
from segment.io.read import read_image
from segment.recipes import as_similarity


def pixel_graph(
    image: Any,
    *,
    radius: float = Pixels.radius,
    sigma_intensity: float | None = None,
    sigma_position: float = Pixels.sigma_position,
    mask: Any = None,
    channel_axis: ChannelAxis = ...,
    spacing: Any = None,
) -> Graph:
    """Shi and Malik's graph over an image's pixels, in raster order. `Pixels` has the weights."""
    image = read_image(image, mask=mask, channel_axis=channel_axis, spacing=spacing)
    return Pixels(radius, sigma_intensity, sigma_position).build(image)


def superpixel_graph(
    image: Any,
    *,
    count: int | None = None,
    sigma_intensity: float | None = None,
    sigma_position: float = Superpixels.sigma_position,
    mask: Any = None,
    channel_axis: ChannelAxis = ...,
    spacing: Any = None,
) -> Graph:
    """The untrained graph over at least `count` superpixels. `Superpixels` has the weights."""
    image = read_image(image, mask=mask, channel_axis=channel_axis, spacing=spacing)
    with serial_blas():
        return Superpixels(Intensity(sigma_intensity), count, sigma_position).build(image)


def point_graph(points: Any, graph: Similarity | str = "knn") -> Graph:
    """A similarity graph over the rows of an (n, d) array.

    `graph` is "knn", "mutual_knn", "epsilon", "full" or "nystrom", or an object with settings:
    `Knn`, `MutualKnn`, `Epsilon`, `Full` or `Nystrom`, whose nodes are its landmarks.
    """
    return as_similarity(graph).build(points)
