"""Matplotlib plots of a spectrum's eigenvalues and eigenvectors, for notebooks."""

import math
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from segment._runtime.arrays import paint
from segment.errors import InputError
from segment.partition.rotation import unit_rows
from segment.spectral.eigengap import eigengap
from segment.spectral.spectrum import Spectrum


def _spectrum(source: Any) -> Spectrum:
    spectrum = source if isinstance(source, Spectrum) else source.spectrum
    if not len(spectrum.values):
        raise InputError("there are no eigenvectors to plot, as nothing was found")
    return spectrum


def _canvas(ax: Axes | None, size: tuple[float, float]) -> tuple[Figure, Axes]:
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure, ax


def _picture(source: Any, values: np.ndarray) -> np.ndarray:
    """Lay out the nodes' values as the image, or a volume's middle slice, with NaN off the mask."""
    nodes = getattr(source, "nodes", _spectrum(source).graph.nodes)
    if nodes.ndim < 2:
        raise InputError("this graph is not over an image; use plot_embedding for points")
    while nodes.ndim > 2:
        nodes = nodes[len(nodes) // 2]
    return paint(nodes, values, np.nan)


def plot_eigenvectors(source: Any, count: int = 6) -> Figure:
    """Show an image's lowest non-trivial eigenvectors as pictures.

    Parameters
    ----------
    source : Segmentation or Spectrum
        Of a graph over an image. A volume shows its middle slice.
    count : int
        The most eigenvectors to show.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each eigenvector, titled with its eigenvalue.
    """
    spectrum = _spectrum(source)
    components, known = len(spectrum.parts), len(spectrum.values)
    first = components if count < components < known else 1  # skip many zero eigenvalues
    shown = range(first, min(first + count, known)) or range(1)
    pictures = [_picture(source, spectrum.vectors[:, index]) for index in shown]
    columns = min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    height = 3.3 * np.clip(pictures[0].shape[0] / pictures[0].shape[1], 0.2, 1.5) + 0.3
    figure, axes = pyplot.subplots(
        rows, columns, figsize=(3.3 * columns, height * rows), squeeze=False, layout="constrained"
    )
    for ax in axes.flat:
        ax.set_axis_off()
    for index, picture, ax in zip(shown, pictures, axes.flat, strict=False):
        sizes = np.abs(np.nan_to_num(picture))
        reach = max(np.percentile(sizes, 99), 0.05 * sizes.max(), 1e-300)
        ax.imshow(picture, cmap="RdBu_r", vmin=-reach, vmax=reach)
        ax.set_title(f"$\\lambda_{{{index + 1}}}$ = {spectrum.values[index]:.2e}")
    return figure


def plot_embedding(source: Any, ax: Axes | None = None) -> Figure:
    """Show a spectral embedding: as colours for an image, or as a scatter plot for points.

    Parameters
    ----------
    source : Segmentation, Clustering or Spectrum
        What holds the eigenpairs.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the plot.
    """
    spectrum = _spectrum(source)
    figure, ax = _canvas(ax, (5, 4))
    vectors = np.pad(spectrum.vectors, ((0, 0), (0, 3)))
    if getattr(source, "nodes", spectrum.graph.nodes).ndim == 1:
        labels = getattr(source, "labels", None)
        first = 0 if len(spectrum.parts) > 1 or (labels is not None and labels.max() < 2) else 1
        shown = spectrum.graph.paint(vectors[:, first : first + 2])
        ax.scatter(shown[:, 0], shown[:, 1], c=labels, s=12)
        ax.set_aspect("equal", adjustable="datalim")  # or a constant vector's rounding would show
        ax.set(xlabel=f"eigenvector {first + 1}", ylabel=f"eigenvector {first + 2}")
        return figure
    rows = unit_rows(vectors)
    rows -= rows.mean(axis=0)
    colours = rows @ np.linalg.eigh(rows.T @ rows)[1][:, :-4:-1]
    low, high = np.percentile(colours, [1, 99], axis=0)
    ax.imshow(np.nan_to_num(_picture(source, ((colours - low) / (high - low + 1e-9)).clip(0, 1))))
    ax.set_axis_off()
    return figure


def plot_eigenvalues(source: Any, ax: Axes | None = None) -> Figure:
    """Plot the eigenvalues in order, and mark the eigengap's estimate of k.

    Parameters
    ----------
    source : Segmentation, Clustering or Spectrum
        What holds the eigenpairs.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the plot.
    """
    spectrum = _spectrum(source)
    figure, ax = _canvas(ax, (5, 3))
    ax.plot(np.arange(1, len(spectrum.values) + 1), spectrum.values, "o-")
    if not hasattr(source, "recipe") or source.recipe.kind != "objects":
        count = eigengap(spectrum)
        ax.axvline(count + 0.5, color="grey", linestyle="--", label=f"eigengap: k = {count}")
        ax.legend()
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="index", ylabel="eigenvalue")
    return figure
