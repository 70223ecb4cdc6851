"""The network of `segment.models.subject`."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from segment.learning.networks.layers import Block

FEATURES = 384  # in each of DINOv2's three layers
WIDTH, WORDS, ROUNDS = 64, 32, 3
FINE_WIDTH = 16
SHARPNESS = 15.0  # of the links between patches, by their cosine
LAYOUT = 3 * 6 + 4  # the channels that `_layout` gives
# A few hundred things are soon learned by heart. So training hides this share of the features from
# each whole picture, and shifts them all by this much, beside their spread.
HIDDEN_SHARE, SHIFT = 0.4, 0.5


def _layout(tokens: Tensor) -> Tensor:
    """Each patch's place, and its likeness to the frame's four sides, the middle and the whole."""
    y, x = ((torch.arange(side).to(tokens) + 0.5) * 2 / side - 1 for side in tokens.shape[1:3])
    y, x = torch.broadcast_tensors(y[:, None], x)
    middle = torch.exp(-6 * (y * y + x * x))
    sides = (tokens[:, 0], tokens[:, -1], tokens[:, :, 0], tokens[:, :, -1])
    means = [
        *(side.mean(1) for side in sides),
        torch.einsum("brclk,rc->blk", tokens, middle / middle.sum()),
        tokens.mean((1, 2)),
    ]
    references = functional.normalize(torch.stack([each.float() for each in means], 2), dim=-1)
    likeness = torch.einsum("brclk,blmk->brclm", tokens, references).flatten(3).float()
    place = torch.stack([y, x.abs(), y.abs(), middle], -1).expand(len(tokens), -1, -1, -1)
    return torch.cat([4 * (likeness - likeness.mean((1, 2), keepdim=True)), place], -1)


def _sampled(values: Tensor) -> Tensor:
    """(batch, patches, channels) at every second row and column, which are enough to link to."""
    return values[:, ::2, ::2].flatten(1, 2)


class Round(nn.Module):
    """Each patch hears from those that look like it, from those it attends to, and from around."""

    def __init__(self) -> None:
        super().__init__()
        self.say = nn.Linear(WIDTH, 4 * WORDS)
        self.hear = nn.Linear(WIDTH + 2 * WORDS, WIDTH)
        self.shrink, self.context = Block(WIDTH, WIDTH, 2, "zeros"), Block(WIDTH, WIDTH, 1, "zeros")
        self.mix = Block(WIDTH, WIDTH, 1, "zeros")

    def forward(self, state: Tensor, links: Tensor) -> Tensor:
        normal = functional.layer_norm(state, (WIDTH,))
        queries, keys, values, words = self.say(normal).chunk(4, -1)
        attention = (queries.flatten(1, 2) @ _sampled(keys).mT / math.sqrt(WORDS)).softmax(-1)
        heard = torch.cat([attention @ _sampled(values), links @ _sampled(words)], -1)
        heard = heard.unflatten(1, state.shape[1:3])
        own = functional.relu(self.hear(torch.cat([normal, heard], -1))).permute(0, 3, 1, 2)
        around = functional.interpolate(self.context(self.shrink(own)), own.shape[2:])
        return state + self.mix(own + around).permute(0, 2, 3, 1)


class SubjectNetwork(nn.Module):
    """Finds the subject among DINOv2's patches, and then redraws it from the picture's colours."""

    def __init__(self) -> None:
        super().__init__()
        self.project, self.place = nn.Linear(3 * FEATURES, WIDTH), nn.Linear(LAYOUT, WIDTH)
        self.rounds = nn.ModuleList(Round() for _ in range(ROUNDS))
        self.coarse = nn.Conv2d(WIDTH, 4, 1)
        self.lift = nn.Conv2d(WIDTH, 4 * 2 * FINE_WIDTH, 1)
        self.see = Block(5, FINE_WIDTH, 2, "zeros")
        self.shrink = Block(FINE_WIDTH, 2 * FINE_WIDTH, 2, "zeros")
        self.join = Block(2 * FINE_WIDTH, 2 * FINE_WIDTH, 1, "zeros")
        self.narrow = nn.Conv2d(2 * FINE_WIDTH, FINE_WIDTH, 1)
        self.draw = Block(FINE_WIDTH, FINE_WIDTH, 1, "zeros")
        self.fine = nn.Conv2d(FINE_WIDTH, 1, 3, padding=1)

    def forward(self, tokens: Tensor, colours: Tensor) -> tuple[Tensor, Tensor]:
        """Log odds of the subject at four times the patch grid, before and after the redrawing.

        `tokens` is (batch, rows, columns, 3, features), and `colours` is RGB from 0 to 1, channels
        last, at eight times that grid.
        """
        kind = tokens[:, :, :, -1]
        links = (SHARPNESS * kind.flatten(1, 2) @ _sampled(kind).mT).softmax(-1)
        features = tokens.flatten(3) * math.sqrt(FEATURES)
        state = self.project(self.disguised(features) if self.training else features)
        state = state + self.place(_layout(tokens))
        for each in self.rounds:
            state = each(state, links)
        state = functional.layer_norm(state, (WIDTH,)).permute(0, 3, 1, 2)
        coarse = _doubled(functional.pixel_shuffle(self.coarse(state), 2).float())
        seen = self.see(_against_backdrop(colours.permute(0, 3, 1, 2), coarse.detach()))
        joined = self.join(self.shrink(seen) + functional.pixel_shuffle(self.lift(state), 2))
        return coarse, coarse + self.fine(self.draw(seen + _doubled(self.narrow(joined))))

    def disguised(self, features: Tensor) -> Tensor:
        ones = torch.ones_like(features[:, :1, :1])
        return features * functional.dropout(ones, HIDDEN_SHARE) + SHIFT * torch.randn_like(ones)

    def predict(self, tokens: Tensor, colours: Tensor) -> Tensor:
        """The chance that each place belongs to the subject."""
        return self(tokens, colours)[1].sigmoid()


def _doubled(values: Tensor) -> Tensor:
    return functional.interpolate(values, scale_factor=2, mode="bilinear")


def _against_backdrop(colours: Tensor, odds: Tensor) -> Tensor:
    """The colours, and how far each is from the backdrop's: that shows it through an opening."""
    weights = _doubled((-odds - 2).sigmoid()) + 1e-6
    weights = weights / weights.sum((2, 3), keepdim=True)
    apart = colours - (colours * weights).sum((2, 3), keepdim=True)
    apart = apart.square().sum(1, keepdim=True) + 1e-4
    spread = (apart.log() * weights).sum((2, 3), keepdim=True)
    return torch.cat([4 * colours - 2, apart.log() / 3 + 1, (apart.log() - spread) / 3], 1)
