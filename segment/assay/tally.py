"""What is known of a count besides its objects."""

from dataclasses import dataclass

from segment.graph.image_graph import ImageGraph, ObjectGraph
from segment.image.channels import channel_numbers
from segment.image.source import Image


@dataclass(frozen=True)
class Tally:
    """How far a count can be trusted, and where it was made.

    Attributes
    ----------
    confidence : float
        From 0 to 1, the accuracy to expect.
    channels : tuple of int
        The channel that was counted in, or those combined, as its file or array numbers them.
        Empty for a whole grey or colour image.
    """

    confidence: float
    channels: tuple[int, ...] = ()

    @classmethod
    def of(cls, image_graph: ImageGraph, image: Image) -> "Tally | None":
        """The tally of an image's graph, if that is one of objects."""
        if not isinstance(image_graph, ObjectGraph):
            return None
        return cls.in_channel(image_graph.confidence, image_graph.channel, image)

    @classmethod
    def in_channel(
        cls, confidence: float, channel: int | tuple[int, ...] | None, image: Image
    ) -> "Tally":
        """For a `channel` that is given by its place among those of `image`."""
        if channel is None:
            return cls(float(confidence), image.channels)
        places = (channel,) if isinstance(channel, int) else channel
        return cls(float(confidence), tuple(channel_numbers(image)[at] for at in places))
