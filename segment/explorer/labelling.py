"""Gives the explorer's images a model's predictions."""

from dataclasses import dataclass, replace

from segment.assay.steps import Assay
from segment.batch.settings import Settings
from segment.batch.work import recipe_for
from segment.explorer.switching import as_switched
from segment.image.source import Source
from segment.learning.classes import FeatureCache
from segment.learning.model import ModelState
from segment.state import ResultState
from segment.teaching.predicting import predicted
from segment.teaching.relabelling import relabelled


@dataclass(frozen=True)
class Labeller:
    """A model, and where the features of the images that it labels are kept."""

    model: ModelState
    features: FeatureCache

    def fresh(self, source: Source, settings: Settings) -> ResultState:
        """The result of an image that has none, by the command's options if they suit the model."""
        counts = self.model.counter is not None
        recipe = recipe_for(replace(settings, model=None), [source.corner()])
        recipe = recipe if recipe and (recipe.kind == "objects") == counts else None
        assay = Assay(**settings.assay) if counts and settings.assay else None
        given = self.model, settings.seed, self.features
        return predicted(source, *given, recipe=recipe, assay=assay)

    def again(self, result: ResultState) -> ResultState:
        """A result with new predictions under a person's work; or itself, if that leaves none."""
        new = relabelled(result, self.model, self.features)
        return result if new is result else as_switched(new)
