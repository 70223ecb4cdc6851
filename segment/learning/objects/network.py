"""The two networks that find objects."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from segment.learning.networks.u_net import UNet

WIDTHS, SURVEY_WIDTHS = (32, 64, 112, 160), (32, 64, 96, 128)
MAPS = 5  # foreground, border and depth; and offsets to the middle, which only help it learn


class ObjectNetwork(UNet):
    """Draws objects' maps. The smaller form that `is_survey` tells their size and their presence.

    In a model folder of release 0.2.0, the smaller form does both.
    """

    def __init__(self, is_survey: bool = False) -> None:
        widths = SURVEY_WIDTHS if is_survey else WIDTHS
        super().__init__(3, "zeros", widths, is_deep=not is_survey)
        self.maps = nn.Conv2d(widths[0], 4 * MAPS, 1)
        self.survey = nn.Conv2d(widths[2], 2, 1)
        self.field = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The maps; foreground and log diameter at every eighth pixel; and the odds of a field."""
        half, _, eighth, coarsest = self.levels(values)
        field = self.field(coarsest).mean((1, 2, 3))
        return functional.pixel_shuffle(self.maps(half), 2), self.survey(eighth), field

    def predict_maps(self, values: Tensor) -> Tensor:
        """The log odds of foreground, border and depth, and the log size. Channels come last."""
        half, _, eighth, _ = self.levels(values.permute(0, 3, 1, 2))
        size = self.survey(eighth)[:, 1:].clamp(-3, 3)
        size = functional.interpolate(size, scale_factor=8, mode="bilinear")
        return torch.cat([functional.pixel_shuffle(self.maps(half)[:, : 4 * 3], 2), size], 1)

    def predict_scale(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs that tell the objects' size, which need half of the decoder."""
        return self(values.permute(0, 3, 1, 2))[1:]
