"""Recipes, which choose each stage of the cut, and the table of named ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from segment.choices import LAPLACIANS
from segment.cues.base import Cues
from segment.cues.deep import Deep
from segment.cues.photo import Photo
from segment.errors import InputError, check_choice
from segment.graph.alike import Alike
from segment.graph.builder import GraphBuilder
from segment.graph.nystrom import Nystrom
from segment.graph.pixels import Pixels
from segment.graph.points import Epsilon, Full, Knn, MutualKnn, Similarity
from segment.graph.superpixels import Superpixels
from segment.image.source import Image
from segment.objects.builder import Objects, objects_for
from segment.partition.discretize import Method, as_method
from segment.partition.merging import Merging
from segment.partition.stages import NestedCut, PartitionStage
from segment.tags import from_plain, to_plain

STORED_KEYS = ("graph", "laplacian", "method", "merging", "name")


@dataclass(frozen=True)
class Recipe:
    """The stages of a cut, as plain data. Vary one of `RECIPES` with `dataclasses.replace`.

    Parameters
    ----------
    graph : Pixels, Superpixels, Alike or Objects
        What builds the graph.
    laplacian, method
        As for `embed` and `discretize`.
    merging : Merging or None
        Cut into more pieces than asked and merge them, or cut straight to k. `Superpixels`
        merge by default, into nested regions. The others cut straight by default, and merge
        greedily by Ncut.
    name : str
        What records and messages call it.

    Examples
    --------
    >>> Recipe(Pixels(radius=3), method="recursive").nests
    False
    """

    graph: GraphBuilder = field(default_factory=Superpixels)
    laplacian: str = "random_walk"
    method: Method = "axis_align"
    merging: Merging | None = cast(Any, ...)
    name: str = "custom"

    def __post_init__(self) -> None:
        check_choice(self.laplacian, LAPLACIANS, "laplacian")
        as_method(self.method)
        if isinstance(self.graph, str | Similarity):
            object.__setattr__(self, "graph", Alike(similarity=as_similarity(self.graph)))
        if not isinstance(self.graph, GraphBuilder):
            raise InputError(
                f"a recipe's graph is Pixels, Superpixels, Alike or Objects, not {self.graph!r}"
            )
        if self.merging is ...:
            object.__setattr__(self, "merging", Merging() if self.graph.has_borders else None)
        if not isinstance(self.merging, Merging | None):
            raise InputError(f"a recipe's merging is Merging or None, not {self.merging!r}")
        if self.merging and self.graph.own_stage:
            raise InputError("objects are counted by their eigenvalues, so they take no merging")

    @property
    def nests(self) -> bool:
        """Whether it gives nested regions, which serve every count and level."""
        return self.merging is not None and self.graph.has_borders

    @property
    def kind(self) -> str:
        """How it partitions the graph: "nested", "direct" or "objects"."""
        return self.stage().kind

    @property
    def superpixels(self) -> Superpixels:
        """The builder of its superpixels. A recipe that has none raises an `InputError`."""
        if self.graph.superpixels is None:
            raise InputError(
                f"this needs superpixels, which the {self.name!r} recipe does not have; "
                'use "intensity", "photo" or "deep"'
            )
        return self.graph.superpixels

    def stage(self, seed: int = 0, image: Image | None = None) -> PartitionStage:
        """The partition stage that carries the recipe out.

        Parameters
        ----------
        seed : int
        image : Image, optional
            The image that its graph builder is to suit.

        Returns
        -------
        PartitionStage
        """
        kind = self.graph.own_stage or (NestedCut if self.nests else PartitionStage)
        builder = self.graph.suited_to(image) if image else self.graph
        pieces = self.merging.pieces if self.merging else 0
        return kind(builder, self.laplacian, self.method, pieces, seed)

    def with_cues(self, cues: Cues) -> "Recipe":
        """The same recipe with other cues.

        Parameters
        ----------
        cues : Intensity, Photo, Deep, Features, or your own cues

        Returns
        -------
        Recipe
        """
        return self.with_superpixels(replace(self.superpixels, cues=cues))

    def with_superpixels(self, superpixels: Superpixels) -> "Recipe":
        """The same recipe on other superpixels.

        Parameters
        ----------
        superpixels : Superpixels

        Returns
        -------
        Recipe
        """
        if self.superpixels is self.graph:
            return replace(self, graph=superpixels)
        return replace(self, graph=replace(cast(Any, self.graph), superpixels=superpixels))

    def alike(self, graph: str | Similarity = "knn") -> "Recipe":
        """The same cues, with labels that mean "looks alike" instead of one region each.

        Parameters
        ----------
        graph : str or a point graph
            As for `point_graph`. It joins the superpixels by appearance.

        Returns
        -------
        Recipe
        """
        merging = None if self.merging == Merging() else self.merging
        return replace(self, graph=Alike(self.superpixels, as_similarity(graph)), merging=merging)

    def to_dict(self) -> dict[str, Any]:
        """The recipe as plain values.

        Returns
        -------
        dict
            JSON can hold it, unless it has a feature map.
        """
        values = to_plain([self.graph, self.laplacian, self.method, self.merging, self.name])
        return {"kind": "Recipe"} | dict(zip(STORED_KEYS, values, strict=True))

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> "Recipe":
        """Restore a recipe from plain values.

        Parameters
        ----------
        plain : dict
            From `to_dict`, of this release or an earlier one.

        Returns
        -------
        Recipe
        """
        if plain.get("kind") != "Recipe":
            raise InputError('a recipe as a dict has the "kind" "Recipe"')
        for key in plain.keys() - {"kind", "is_default"}:
            check_choice(key, STORED_KEYS, "key")
        return cls(**{key: from_plain(plain[key]) for key in STORED_KEYS if key in plain})


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(Pixels(necks=2), name="shi-malik"),
        Recipe(Superpixels(), name="intensity"),
        Recipe(Superpixels(Photo()), name="photo"),
        Recipe(Superpixels(Deep()), name="deep"),
        Recipe(Objects(), method="qr", name="objects"),
    )
}

SIMILARITIES: dict[str, type[Similarity]] = {
    "knn": Knn,
    "mutual_knn": MutualKnn,
    "epsilon": Epsilon,
    "full": Full,
    "nystrom": Nystrom,
}


def as_recipe(recipe: Recipe | str | None, *images: Image) -> Recipe:
    """A Recipe as it is or by name; for None, the one that finds these images' regions."""
    if recipe is None:
        recipe = "photo" if all(image.is_picture for image in images) else "intensity"
    if isinstance(recipe, Recipe):
        return recipe
    check_choice(recipe, RECIPES, "recipe")
    return RECIPES[recipe]


def default_recipe(image: Image, may_count: bool) -> Recipe:
    """The recipe that suits an image: "objects" for a field of them, if it `may_count`."""
    if may_count and (objects := objects_for(image)):
        return replace(RECIPES["objects"], graph=objects)
    return as_recipe(None, image)


def as_similarity(graph: Similarity | str) -> Similarity:
    """A point graph as it is or by name."""
    if isinstance(graph, Similarity):
        return graph
    check_choice(graph, SIMILARITIES, "graph")
    return SIMILARITIES[graph]()
