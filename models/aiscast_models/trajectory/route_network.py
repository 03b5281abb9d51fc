"""The route-memory network: weighs a vessel's precedents against its own motion."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from aiscast_models.memory.features import PRECEDENT_FEATURES, TIMINGS, VESSEL_FEATURES

KNOTS_MIN = (1, 4, 9, 16, 23, 30)  # outputs are set here, and interpolated between
_OWN_MOTIONS = 2  # dead reckoning, and stopping


class Block(nn.Module):
    """Lets the vessel and its precedents see each other, to find where most of them agree."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before_attention, self.before_mix = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mix = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(inplace=True), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        qkv = self.qkv(self.before_attention(tokens)).unflatten(-1, (3, self.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        heard = functional.scaled_dot_product_attention(q, k, v, bias)
        tokens = tokens + self.out(heard.transpose(1, 2).flatten(2))
        return tokens + self.mix(self.before_mix(tokens))


class RouteNetwork(nn.Module):
    def __init__(self, width: int, layers: int, heads: int) -> None:
        super().__init__()
        knots = len(KNOTS_MIN)
        self.vessel = nn.Sequential(
            nn.Linear(VESSEL_FEATURES, 2 * width), nn.SiLU(), nn.Linear(2 * width, 2 * width)
        )
        self.precedent = nn.Linear(PRECEDENT_FEATURES, width)
        self.deepen = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(width, width))
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.votes = nn.Linear(width, (TIMINGS + 1) * knots)
        self.own_votes = nn.Linear(width, _OWN_MOTIONS * knots)
        self.refine = nn.Sequential(
            nn.Linear(3 * width + 3 * knots, 2 * width), nn.SiLU(), nn.Linear(2 * width, 4 * knots)
        )
        with torch.no_grad():
            self.refine[-1].weight.mul_(0.1)

    def forward(
        self,
        vessel: Tensor,
        precedents: Tensor,
        futures: Tensor,
        starts: Tensor,
        frame: Tensor,
        minutes: NDArray[np.int64],
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Takes what `features.describe` gives. Returns metres in the vessel's frame
        [n, (x, y), minutes], the 90% radius [n, minutes], and the weight that each precedent's
        timings have in the later minutes [n, PRECEDENTS, TIMINGS]."""
        n, knots = len(vessel), len(KNOTS_MIN)
        basis = vessel.new_tensor(
            np.stack([np.interp(minutes, KNOTS_MIN, unit) for unit in np.eye(knots)])
        )  # [knot, minutes]
        seconds = vessel.new_tensor(60 * minutes)
        absent = (precedents[..., -1] - 1) * 1e4

        own, context = self.vessel(vessel)[:, None].chunk(2, -1)
        tokens = torch.cat([own, self.deepen(self.precedent(precedents) + context)], 1)
        bias = functional.pad(absent, (1, 0))[:, None, None]
        for block in self.blocks:
            tokens = block(tokens, bias)
        tokens = self.norm(tokens)

        votes = self.votes(tokens[:, 1:]).view(n, -1, TIMINGS + 1, knots)
        own_votes = self.own_votes(tokens[:, 0]).view(n, -1, knots) + 2
        logits = (votes[:, :, :TIMINGS] + absent[..., None, None]).flatten(1, 2)
        weights = torch.cat([own_votes, logits], 1).transpose(1, 2).softmax(-1)  # [n, knot, vote]
        sailed = weights[..., _OWN_MOTIONS:]
        each = sailed.unflatten(-1, (-1, TIMINGS)).sum(-1)  # [n, knot, precedent]
        # How far the vessel has closed the gap to the precedent's own line.
        closing = each * votes[:, :, TIMINGS].transpose(1, 2).sigmoid()

        at_knots = (sailed @ futures.flatten(1, 2).flatten(2)).view(n, knots, 2, -1)
        path = (at_knots * basis[:, None]).sum(1) + (closing @ starts).transpose(1, 2) @ basis
        reckoned = (weights[..., 0] @ basis) * frame[:, :1] * seconds
        path = path + functional.pad(reckoned[:, None], (0, 0, 0, 1))

        # The blend is corrected once it is known: a mean of turns cuts their corners.
        reach_m = frame[:, 1:2] * seconds
        shape = (path / reach_m[:, None]) @ (basis / basis.sum(1, keepdim=True)).T
        followed = each[:, None, -3:].mean(2) @ tokens[:, 1:]
        seen = [own[:, 0], tokens[:, 0], followed[:, 0], 2 * shape.flatten(1), each.sum(-1)]
        extra = self.refine(torch.cat(seen, 1)).view(n, 4, knots) @ basis
        path = path * (1 + 0.25 * extra[:, 2:3]) + 0.25 * extra[:, :2] * reach_m[:, None]
        radius = 5 + 0.3 * reach_m * (2 * extra[:, 3]).clamp(max=4).exp()
        return path, radius, sailed[:, -3:].mean(1).view(n, -1, TIMINGS)
