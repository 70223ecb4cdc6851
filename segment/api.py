"""The public functions. Each checks its input and calls the pipeline."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from segment import cutting
from segment._runtime.blas import serial_blas
from segment._runtime.seeds import Seed, as_seed
from segment.assay.steps import Assay
from segment.choices import TASKS
from segment.clustering import Clustering
from segment.cues.intensity import Intensity
from segment.errors import InputError, check_choice, check_count
from segment.graph.from_networkx import is_networkx
from segment.graph.graph import Graph, as_graph
from segment.graph.nystrom import Nystrom
from segment.graph.pixels import Pixels
from segment.graph.point_input import as_points, column_names
from segment.graph.points import Similarity, is_affinity, join_nearest
from segment.graph.superpixels import Superpixels
from segment.image.source import ChannelAxis
from segment.io.files import FilePath
from segment.io.read import is_file_or_picture, read_image
from segment.partition.discretize import Method, discretize
from segment.recipes import Recipe, as_similarity
from segment.result import Segmentation
from segment.spectral.eigengap import eigengap_reach
from segment.spectral.embed import LARGE_TOLERANCE, embed
from segment.spectral.extension import Extension
from segment.store import load as loading

if TYPE_CHECKING:
    from segment.learned import Model


def ncut(
    image: Any,
    n_segments: int | None = None,
    *,
    level: float | None = None,
    recipe: Recipe | str | None = None,
    model: "Model | FilePath | None" = None,
    mask: Any = None,
    scribbles: Any = None,
    features: Any = None,
    superpixels: Any = None,
    channel_axis: ChannelAxis = ...,
    channels: Any = None,
    colour: bool | None = None,
    spacing: Any = None,
    time: int | None = None,
    series: int | None = None,
    frames: bool = False,
    tile: int | None = None,
    channel_files: Sequence[str] | None = None,
    unit: str | None = None,
    cell_channel: int | str | None = None,
    expand: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    drop_edge: bool = False,
    rng: Seed = 0,
) -> Segmentation:
    """Segment an image or volume by normalized cuts (Shi and Malik, 2000).

    Parameters
    ----------
    image : path, Pillow image, array or tensor
        A picture, a volume or a time-lapse, of any type and range.
    n_segments : int, optional
        Exactly this many connected regions: the command's ``-k``. By default, the image's main
        regions.
    level : float, optional
        In place of a count: keep the borders that are stronger than this, from 0 to 1.
    recipe : "photo", "intensity", "shi-malik", "deep", "objects" or Recipe, optional
        By default "photo" for 2-D grey and colour images, and "intensity" for the rest. With
        no count, level or scribbles, a field of many like objects gets "objects": each has a
        label of its own, and the background is 0.
    model : Model or path, optional
        What `learn` gave, or its folder, or a folder of trained weights. It needs no `recipe`.
        A model of classes makes a region of each connected part of each class.
    mask : path or array, optional
        Pixels where it is zero are left out, and get label 0.
    scribbles : path or array, optional
        Strokes, 0 where unmarked. The result has their labels.
    features : (rows, columns, channels) array or tensor, optional
        Your own feature map of the image, at any resolution. Channels may come first. A vision
        transformer's flat (patches, channels) tokens are put on their grid.
    superpixels : int array in the image's shape, optional
        Your own nodes, as from scikit-image's `slic`. Each value is one, even 0, and none is
        divided.
    channel_axis : int or None
        The axis of the channels, or None for a volume. Needed unless the array is 2-D, or 3-D
        with three or four entries on its last axis, or is a (3, rows, columns) tensor.
    spacing : sequence of float, optional
        The distance between pixels along each axis.
    channels, colour, time, series, frames, tile, channel_files, unit
        As for `read_image`. A time-lapse is cut frame by frame, and a large image in tiles.
    cell_channel : int or str, optional
        A cytoplasm or membrane stain, by its number among all the channels or by its name. Each
        nucleus grows on it into its cell. This and the next four imply the recipe "objects".
    expand : float, optional
        Grow each nucleus by this distance, or with `cell_channel` by at most this. Distances and
        sizes are in the image's unit if it is calibrated, and else in pixels.
    min_size, max_size : float, optional
        Drop the objects whose area or volume, before any growth, is smaller or larger.
    drop_edge : bool
        Drop the objects that touch the image's edge, after any growth.
    rng : int, Generator or None
        The seed. The labels depend on it, the image and the settings alone.

    Returns
    -------
    Segmentation
        The `labels`, from 1, with methods to recut, edit, measure and save them.

    References
    ----------
    Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI 22(8), 2000.

    Yu and Shi, "Multiclass spectral clustering", ICCV 2003.

    Examples
    --------
    >>> ncut([[0, 0, 9], [0, 0, 9]], n_segments=2).labels
    array([[1, 1, 2],
           [1, 1, 2]], dtype=int32)
    """
    assay = Assay(cell_channel, expand, min_size, max_size, drop_edge)
    read: Any = read_image
    trained = None
    if model is not None:
        from segment import learned
        from segment.teaching import predicting, reading

        if trained := learned.as_model(model):
            read = partial(reading.read_for, trained)
        else:
            recipe = learned.with_weights(recipe, cast(FilePath, model))
    image = read(
        image,
        mask=mask,
        channel_axis=channel_axis,
        channels=channels,
        colour=colour,
        spacing=spacing,
        time=time,
        series=series,
        frames=frames,
        tile=tile,
        channel_files=channel_files,
        unit=unit,
    )
    request = cutting.as_request(image, n_segments, level, scribbles)
    if superpixels is not None:
        recipe = cutting.with_superpixels(recipe, image, superpixels)
    if trained is None:
        state = cutting.cut(image, request, recipe, as_seed(rng), features, assay=assay)
        return Segmentation(state)
    if features is not None:
        recipe = cutting.with_features(recipe, image, features)
    how: Any = {"request": request, "recipe": recipe, "assay": assay}
    return Segmentation(predicting.predicted(image, trained, as_seed(rng), **how))


def learn(
    images: Any,
    labels: Any = None,
    task: str | None = None,
    *,
    classes: Any = None,
    background: bool = False,
    channel_axis: ChannelAxis = ...,
    rng: Seed = 0,
) -> "Model":
    """Learn from a few examples, to label other images by `ncut(image, model=model)`.

    Parameters
    ----------
    images : sequence of images, or of Segmentation
        Images are as for `ncut`; for masks and other options, pass the results of `read_image`.
        Of results, only a person's work teaches: named regions, strokes, corrections and what
        was confirmed.
    labels : sequence of paths or arrays
        One for each image, and none for results. For classes: numbers or colours, with 0 where
        unmarked. For objects: a value for each, 0 for background, and −1 where nothing is known.
    task : "classes" or "objects", optional
        By default "classes", unless the results are corrected counts with no names. "objects"
        needs the extra "train".
    classes : sequence or dict of str, optional
        The names of the labels' numbers. By default, those in a list beside the label files.
    background : bool
        Whether what is unmarked is a class too, with the number 0. In masks it always is.
    channel_axis : int or None
        As for `ncut`. By default, the axis that an array has beyond those of its labels.
    rng : int, Generator or None

    Returns
    -------
    Model
        It can be saved, and has its score on examples that it held out.

    Examples
    --------
    Two marked slices of a volume teach it to tell dark from light.

    >>> import numpy as np
    >>> volume = np.repeat([0.0, 1.0], 256).reshape(8, 8, 8)
    >>> marks = np.zeros(volume.shape, int)
    >>> marks[1], marks[6] = 1, 2
    >>> model = learn([volume], [marks], classes={1: "dark", 2: "light"})
    >>> ncut(volume[::-1], model=model, channel_axis=None).class_map()[[1, 6], 4, 4]
    array([2, 1], dtype=int32)
    """
    from segment.learned import Model, lessons_in
    from segment.learning.fitting import fit_model
    from segment.store.class_list import numbers_in
    from segment.store.naming import top_folder
    from segment.teaching.lessons import model_from

    check_choice(task or TASKS[0], TASKS, "task")
    if labels is not None:
        lessons = lessons_in(images, labels, task or "classes", classes, background, channel_axis)
        return Model(fit_model(lessons, task or "classes", as_seed(rng)))
    results = list(images) if isinstance(images, Iterable) else [images]
    if not all(isinstance(each, Segmentation) for each in results) or classes is not None:
        raise InputError("learn takes images and their labels, or else results and no more")
    states = [each._state for each in results]
    homes = (top_folder(at, each.title) for each in states if (at := each.provenance.base))
    numbers = numbers_in(next(homes, None))
    return Model(model_from(states, task, as_seed(rng), numbers=numbers, background=background))


def ncut_joint(
    images: Sequence[Any],
    n_segments: int | None = None,
    *,
    recipe: Recipe | str | None = None,
    features: Sequence[Any] | None = None,
    rng: Seed = 0,
) -> list[Segmentation]:
    """Cut several images at once, so that one label means the same kind of thing in each.

    Parameters
    ----------
    images : sequence of paths, Pillow images or arrays
        For masks and axes, pass the results of `read_image`.
    n_segments : int, optional
        The number of labels over all the images, of which each may lack some. By default, one
        for each low eigenvalue.
    recipe : "photo", "intensity", "deep" or Recipe, optional
    features : sequence of arrays or tensors, optional
        A feature map for each image, as for `ncut`. They then say what is of one kind.
    rng : int, Generator or None

    Returns
    -------
    list of Segmentation
        One for each image, in order.

    Examples
    --------
    >>> first, second = ncut_joint([[[0, 0, 9]], [[9, 0, 0]]], 2)
    >>> first.labels.tolist(), second.labels.tolist()
    ([[1, 1, 2]], [[2, 1, 1]])
    """
    if is_file_or_picture(images) or not len(images):
        raise InputError("a joint cut takes a list of images")
    images = [read_image(image).read() for image in images]
    joint = cutting.image_set(images, recipe, as_seed(rng), features).cut(n_segments)
    return [Segmentation(cutting.joint_result(joint, index)) for index in range(len(images))]


def load(path: FilePath, image: Any = None) -> Segmentation:
    """Open a saved result of any release, with its mask, strokes and edits.

    If the image is missing or has changed, there is a `SegmentWarning`, and the labels still
    open. A label file that was corrected in another program counts as one more edit.

    Parameters
    ----------
    path : path
        The result's JSON record, or its label file.
    image : path or array, optional
        The image, if it is no longer where the record says.

    Returns
    -------
    Segmentation

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     record = ncut([[0, 0, 9]], 2).remove(2).save(folder)[-1]
    ...     load(record).undo().labels
    array([[1, 1, 2]], dtype=int32)
    """
    return Segmentation(loading.load(path, image))


def cluster(
    points: Any,
    n_clusters: int | None = None,
    *,
    graph: Similarity | str = "knn",
    laplacian: str = "random_walk",
    method: Method = "axis_align",
    rng: Seed = 0,
) -> Clustering:
    """Spectral clustering of the rows of an (n, d) array.

    Parameters
    ----------
    points : (n, d) array or data frame
        Or your own affinities: a sparse matrix, a Graph, a networkx graph, or with
        graph="precomputed" a dense matrix.
    n_clusters : int, optional
        By default the eigengap's estimate, or where the recursive cut stops.
    graph, laplacian, method
        As for `point_graph`, `embed` and `discretize`.
    rng : int, Generator or None

    Returns
    -------
    Clustering
        The `labels`, from 0, and a `predict` for new points.

    References
    ----------
    von Luxburg, "A tutorial on spectral clustering", Statistics and Computing 17(4), 2007.

    Examples
    --------
    >>> cluster([[0.0], [0.1], [5.0], [5.1]], 2).labels
    array([0, 0, 1, 1])
    """
    seed, extension = as_seed(rng), None
    if is_affinity(points, graph):
        rows = tuple(getattr(points, "index", ())) if column_names(points) else ()
        built = as_graph(
            points[list(rows)] if rows and set(rows) == set(column_names(points)) else points
        )
    else:
        similarity = as_similarity(graph)
        built, anchors = similarity.over_distinct(
            as_points(points, similarity.metric, keep_float32=True)
        )
        extension = Extension(anchors, built.sizes, similarity)
    if n_clusters is not None:
        check_count(n_clusters, "n_clusters", len(built.nodes), "points")
        check_count(n_clusters, "n_clusters", built.n_nodes, "distinct points or landmarks")
        built = join_nearest(built, anchors, n_clusters) if extension else built
    count = n_clusters or eigengap_reach(built)
    spectrum = embed(built, count, laplacian=laplacian, tolerance=LARGE_TOLERANCE, rng=seed)
    labels = discretize(spectrum, n_clusters, method=method, rng=seed)
    is_sampled = extension is not None and isinstance(similarity, Nystrom)
    of_points = (
        extension.labels(points, labels) if extension and is_sampled else built.paint(labels)
    )
    names = tuple(points) if is_networkx(points) else range(len(of_points))
    return Clustering(of_points, spectrum, labels, extension, column_names(points), names)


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
    """Build Shi and Malik's graph, with a node for each pixel in raster order.

    Parameters
    ----------
    image : path, Pillow image or array
    radius, sigma_intensity, sigma_position
        As for `Pixels`, which gives the weights.
    mask, channel_axis, spacing
        As for `read_image`.

    Returns
    -------
    Graph

    Examples
    --------
    >>> pixel_graph([[0, 0], [0, 9]])
    Graph(4 nodes, 12 weights)
    """
    image = read_image(image, mask=mask, channel_axis=channel_axis, spacing=spacing).read()
    return Pixels(radius, sigma_intensity, sigma_position).build(image).graph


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
    """Build the untrained graph over an image's superpixels.

    Parameters
    ----------
    image : path, Pillow image or array
    count, sigma_position
        As for `Superpixels`, which gives the weights.
    sigma_intensity : float, optional
        As `sigma` for `Intensity`.
    mask, channel_axis, spacing
        As for `read_image`.

    Returns
    -------
    Graph
        Its `nodes` has each pixel's superpixel.

    Examples
    --------
    >>> superpixel_graph([[0, 0, 9], [0, 0, 9]]).nodes.shape
    (2, 3)
    """
    image = read_image(image, mask=mask, channel_axis=channel_axis, spacing=spacing).read()
    with serial_blas():
        return Superpixels(Intensity(sigma_intensity), count, sigma_position).build(image).graph


def point_graph(points: Any, graph: Similarity | str = "knn") -> Graph:
    """Build a similarity graph over points.

    Parameters
    ----------
    points : (n, d) array or data frame
    graph : "knn", "mutual_knn", "epsilon", "full" or "nystrom"
        Or an object with settings: `Knn`, `MutualKnn`, `Epsilon`, `Full` or `Nystrom`, whose
        nodes are its landmarks.

    Returns
    -------
    Graph

    Examples
    --------
    >>> point_graph([[0.0], [1.0], [2.0]], "full")
    Graph(3 nodes, 6 weights)
    """
    return as_similarity(graph).build(points)
