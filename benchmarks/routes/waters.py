"""The examples of every water that route-memory learns from, and of those kept back."""

from concurrent.futures import ThreadPoolExecutor

import torch

from aiscast.sources.feed import open_feed
from aiscast_models.trajectory.interface import STEP_S
from aiscast_models.trajectory.route_memory.inputs import Inputs
from aiscast_models.trajectory.route_memory.training import MINUTES, SHARES
from benchmarks.datasets import KEPT_BACK, POLLED, SEEN, training_waters
from benchmarks.routes import copies
from benchmarks.routes.open_water import open_water

_HELD_COPIES = ("whole", "every 3 min", "every 12 min")
_HELD_CASES = 8000
_POLLED_UNTIL = "2025-12-14T00:00Z"
_SCORED_M_S = 1.03


def _sources(data):
    """Each water's name, its feed, the copies made of it, and a factor on its weight. The scored
    sets count double: only they have several days, or ferries to speak of."""
    for name, traffic in SEEN.items():
        yield name, traffic.early(data), copies.COPIES, 2.0
    for name, file in training_waters(data).items():
        yield name, open_feed([file]), _HELD_COPIES if name in KEPT_BACK else copies.COPIES, 1.0
    yield "polled", open_feed(POLLED.files(data), until=_POLLED_UNTIL), ["whole"], 0.15
    yield "made up", open_water(), ("no speeds", *_HELD_COPIES), 0.7


def gather(data, cases_per_weight, device):
    """The training columns, each case's odds of being drawn, and the validation columns by name.
    A water weighs as the root of its number of cases."""
    parts, held = [], {}

    def add(source):
        name, feed, kinds, factor = source
        rows = copies.reports(feed)
        whole = copies.cases_of(rows)
        for copy in kinds:
            weight = factor * copies.COPIES[copy][1] * len(whole) ** 0.5
            most = _HELD_CASES if name in KEPT_BACK else int(weight * cases_per_weight)
            columns = [column.to(device) for column in copies.examples(rows, whole, copy, most)]
            if name in KEPT_BACK:
                held[f"{name}, {copy}"] = columns
            else:
                count = len(columns[0])
                odds = torch.full((count,), weight / max(count, 300), device=device)
                parts.append((name, copy, [*columns, odds]))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(add, _sources(data)))
    *columns, odds = map(torch.cat, zip(*(part[2] for part in sorted(parts)), strict=True))
    return columns, odds, dict(sorted(held.items()))


@torch.no_grad()
def validate(network, held):
    """For each water, the ratio to dead reckoning over all minutes and at the worst one."""
    ratios = {}
    for name, columns in held.items():
        scored = Inputs(*columns[:-1]).frame[:, 0] > _SCORED_M_S
        *inputs, truth = (column[scored] for column in columns)
        error = (network(*inputs).path_m - truth).norm(dim=1).mean(0)
        truth[:, 0] -= Inputs(*inputs).frame[:, :1] * truth.new_tensor(MINUTES * STEP_S)
        baseline, shares = truth.norm(dim=1).mean(0), truth.new_tensor(SHARES)
        ratios[name] = f"{error @ shares / (baseline @ shares):.3f}, {max(error / baseline):.2f}"
    return ratios
