"""The U-Net that the contour, object and matting networks share."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from training.fitting import Block

WIDTHS = (32, 48, 64, 96)


class UNet(nn.Module):
    def __init__(self, channels: int, padding: str, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__()

        def blocks(inputs: Sequence[int], outputs: Sequence[int], stride: int = 1) -> nn.ModuleList:
            pairs = zip(inputs, outputs, strict=False)
            return nn.ModuleList(Block(*pair, stride, padding) for pair in pairs)

        self.shrink = blocks((channels, *widths), widths, 2)
        self.encode = blocks(widths, widths)
        self.context = Block(widths[-1], widths[-1], 1, padding)
        self.lift = nn.ModuleList(map(nn.Conv2d, widths[1:], widths, [1] * 3))
        self.decode = blocks(widths[:-1], widths)

    def levels(self, values: Tensor) -> list[Tensor]:
        """The features at a half, a quarter, an eighth and a sixteenth of the size."""
        levels = []
        for shrink, encode in zip(self.shrink, self.encode, strict=True):
            levels.append(values := encode(shrink(values)))
        levels[-1] = values + self.context(values)
        for level in reversed(range(len(self.decode))):
            coarse = functional.interpolate(self.lift[level](levels[level + 1]), scale_factor=2)
            levels[level] = self.decode[level](coarse + levels[level])
        return levels
