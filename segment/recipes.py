"""A Recipe chooses each stage of the cut. The named ones are plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from segment.choices import LAPLACIANS
from segment.cues.base import Cues
from segment.cues.deep import Deep
from segment.cues.features import Features
from segment.cues.intensity import Intensity
from segment.cues.photo import Photo
from segment.errors import InputError, check_choice
from segment.graph.alike import Alike
from segment.graph.nystrom import Nystrom
from segment.graph.pixels import Pixels
from segment.graph.points import Epsilon, Full, Knn, MutualKnn, Similarity
from segment.graph.superpixels import Superpixels
from segment.image.source import Image
from segment.objects.builder import Objects
from segment.partition.discretize import Method, as_method
from segment.partition.merging import Merging
from segment.partition.recursive import Recursive
from segment.plain import from_plain, to_plain


@dataclass(frozen=True)
class Recipe:
    """The stages of a cut. Vary a named one with `dataclasses.replace`.

    Attributes
    ----------
    graph : Pixels, Superpixels, Alike or Objects
    laplacian, method
        As for `embed` and `discretize`.
    merging : Merging or None
        Cut into more pieces than asked and merge them, or cut straight to k. `Superpixels`
        merge by default, into nested regions. The others cut straight by default, and merge
        greedily by Ncut.
    is_default : bool
        Whether it was chosen for the image, so that a recut chooses again.
    """

    graph: Pixels | Superpixels | Alike | Objects = field(default_factory=Superpixels)
    laplacian: str = "random_walk"
    method: Method = "axis_align"
    merging: Merging | None = cast(Any, ...)
    name: str = "custom"
    is_default: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        check_choice(self.laplacian, LAPLACIANS, "laplacian")
        as_method(self.method)
        if isinstance(self.graph, str | Similarity):
            object.__setattr__(self, "graph", Alike(similarity=as_similarity(self.graph)))
        if not isinstance(self.graph, Pixels | Superpixels | Alike | Objects):
            raise InputError(
                f"a recipe's graph is Pixels, Superpixels, Alike or Objects, not {self.graph!r}"
            )
        if self.merging is ...:
            usual = Merging() if isinstance(self.graph, Superpixels) else None
            object.__setattr__(self, "merging", usual)
        if not isinstance(self.merging, Merging | None):
            raise InputError(f"a recipe's merging is Merging or None, not {self.merging!r}")
        if self.merging and isinstance(self.graph, Objects):
            raise InputError("objects are counted by their eigenvalues, so they take no merging")

    @property
    def nests(self) -> bool:
        """Whether it gives nested regions, which serve every count and level."""
        return self.merging is not None and isinstance(self.graph, Superpixels)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can hold, apart from a feature map."""
        return dict(to_plain(self))

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> "Recipe":
        recipe = from_plain(plain, KINDS)
        if not isinstance(recipe, cls):
            raise InputError('a recipe as a dict has the "kind" "Recipe"')
        return recipe

    @property
    def superpixels(self) -> Superpixels:
        if isinstance(self.graph, Pixels | Objects):
            raise InputError(
                f"this needs superpixels, which the {self.name!r} recipe does not have; "
                'use "intensity", "photo" or "deep"'
            )
        return self.graph.superpixels if isinstance(self.graph, Alike) else self.graph

    def with_superpixels(self, superpixels: Superpixels) -> "Recipe":
        if isinstance(self.graph, Alike):
            return replace(self, graph=Alike(superpixels, self.graph.similarity))
        return replace(self, graph=superpixels)

    def with_cues(self, cues: Cues) -> "Recipe":
        """The same recipe, judging by other cues."""
        return self.with_superpixels(replace(self.superpixels, cues=cues))

    def alike(self, graph: str | Similarity = "knn") -> "Recipe":
        """The same cues, with labels that mean "looks alike" instead of one region each."""
        merging = None if self.merging == Merging() else self.merging
        return replace(self, graph=Alike(self.superpixels, as_similarity(graph)), merging=merging)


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

STAGES = (Pixels, Superpixels, Alike, Objects, Intensity, Photo, Deep, Features, Merging, Recursive)
KINDS = {kind.__name__: kind for kind in (Recipe, *STAGES, *SIMILARITIES.values())}


def as_recipe(recipe: Recipe | str | None, *images: Image) -> Recipe:
    """A Recipe as it is, by name, or the one that finds these images' regions."""
    if recipe is None:
        recipe = "photo" if all(image.is_picture for image in images) else "intensity"
    if isinstance(recipe, Recipe):
        return replace(recipe, is_default=False) if recipe.is_default else recipe
    return _named(RECIPES, recipe, "recipe")


def default_recipe(image: Image, is_open: bool) -> Recipe:
    """Where the request `is_open`, with no count or level, a field of like objects is counted."""
    recipe = as_recipe(None, image)
    if is_open and (objects := Objects().if_field(image)):
        recipe = replace(RECIPES["objects"], graph=objects)
    return replace(recipe, is_default=True)


def as_similarity(graph: Similarity | str) -> Similarity:
    return graph if isinstance(graph, Similarity) else _named(SIMILARITIES, graph, "graph")()


def _named(table: dict[str, Any], name: object, what: str) -> Any:
    check_choice(name, table, what)
    return table[str(name)]
