"""The U-Net that the contour, object and matting networks share."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from segment.learning.networks.layers import Block

WIDTHS = (32, 48, 64, 96)


class UNet(nn.Module):
    """Four levels of the given `widths`. One that `is_deep` has five more residual blocks."""

    def __init__(
        self, channels: int, padding: str, widths: Sequence[int] = WIDTHS, is_deep: bool = False
    ) -> None:
        super().__init__()

        def blocks(inputs: Sequence[int], outputs: Sequence[int], stride: int = 1) -> nn.ModuleList:
            pairs = zip(inputs, outputs, strict=False)
            return nn.ModuleList(Block(*pair, stride, padding) for pair in pairs)

        self.shrink = blocks((channels, *widths), widths, 2)
        self.encode = blocks(widths, widths)
        self.context = Block(widths[-1], widths[-1], 1, padding)
        self.lift = nn.ModuleList(map(nn.Conv2d, widths[1:], widths, [1] * 3))
        self.decode = blocks(widths[:-1], widths)
        self.encode_more, self.decode_more = (
            nn.ModuleDict({str(at): Block(widths[at], widths[at], 1, padding) for at in levels})
            for levels in ([(1, 2), (0, 1, 2)] if is_deep else [(), ()])
        )

    def levels(self, values: Tensor) -> list[Tensor]:
        """The features at a half, a quarter, an eighth and a sixteenth of the size."""

        def deepened(values: Tensor, blocks: nn.ModuleDict, level: int) -> Tensor:
            return values + blocks[str(level)](values) if str(level) in blocks else values

        levels = []
        for level, (shrink, encode) in enumerate(zip(self.shrink, self.encode, strict=True)):
            levels.append(values := deepened(encode(shrink(values)), self.encode_more, level))
        levels[-1] = values + self.context(values)
        for level in reversed(range(len(self.decode))):
            coarse = functional.interpolate(self.lift[level](levels[level + 1]), scale_factor=2)
            decoded = self.decode[level](coarse + levels[level])
            levels[level] = deepened(decoded, self.decode_more, level)
        return levels
