"""Names that both the command and the library accept. Free of imports, so that --help is quick."""

LAPLACIANS = ("random_walk", "symmetric", "unnormalized")
METHODS = ("axis_align", "quick_kway", "kmeans", "recursive", "qr")
METRICS = ("euclidean", "cosine")
TASKS = ("classes", "objects")
STYLES = ("fill", "outline", "mean")

# The keys of `recipes.SIMILARITIES` and `recipes.RECIPES`; a test holds them equal.
GRAPH_NAMES = ("knn", "mutual_knn", "epsilon", "full", "nystrom")
# With each recipe, the command's options that it takes. "superpixels" stands for several.
RECIPE_OPTIONS = {
    "photo": ("superpixels", "sigma_position", "model"),
    "intensity": ("superpixels", "sigma_position", "sigma_intensity"),
    "shi-malik": ("radius", "sigma_position", "sigma_intensity"),
    "deep": ("superpixels", "sigma_position", "model"),
    "objects": ("diameter", "model"),
}
RECIPE_NAMES = tuple(RECIPE_OPTIONS)


def recipe_of_weights(trained: set[str]) -> str | None:
    """The recipe that a folder of weights is for, given the stems of its files."""
    return next((name for name in ("objects", "photo", "deep") if name in trained), None)


def recipes_with(option: str) -> tuple[str, ...]:
    """The names of the recipes that take one of the command's options."""
    return tuple(name for name, options in RECIPE_OPTIONS.items() if option in options)
