import numpy as np
import pytest
import torch

from aiscast_models import registry
from aiscast_models.errors import UserError
from aiscast_models.networks import device
from aiscast_models.networks.graphs import Replayed
from aiscast_models.networks.inference import choose_device, in_batches
from aiscast_models.training.scoring import score
from tests.models.made_up import cases_for, model_of, tiny_job, train

# Few machines have a GPU, so these skip in CI too.
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
NETWORKS = [name for name, entry in registry.MODELS.items() if entry.site_bound]


def test_the_batch_halves_until_it_fits():
    sizes = []

    def double(rows, room=3):
        sizes.append(len(rows))
        if len(rows) > room:
            raise torch.cuda.OutOfMemoryError
        return rows * 2

    assert in_batches(double, [np.arange(9.0)], "cpu")[0].tolist() == list(range(0, 18, 2))
    assert sizes == [9, 4, 2, 2, 2, 2, 1]
    with pytest.raises(UserError, match="no memory left"):
        in_batches(lambda rows: double(rows, room=0), [np.arange(9.0)], "cpu")


@pytest.fixture
def driver(monkeypatch):
    """Any library stands in for NVIDIA's, so that PyTorch is asked."""
    monkeypatch.setattr(device, "_DRIVER", None)
    for remembered in (device._gpu_fault, device._best_device):
        monkeypatch.setattr(device, remembered.__name__, remembered.__wrapped__)


def test_cuda_without_a_gpu_is_refused(driver, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == "cpu"
    with pytest.raises(UserError, match="finds none"):
        registry.build("dead-reckoning", None, "cuda")


def test_auto_passes_over_a_gpu_that_is_listed_but_fails_and_says_so(driver, monkeypatch, caplog):
    def fail(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with more")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with caplog.at_level("INFO"):
        assert choose_device("auto") == "cpu"
    assert caplog.messages == [
        "Models run on the CPU: the GPU fails (CUDA error: no kernel image is available)"
    ]


def test_the_sites_of_a_process_share_a_model():
    devices = ("auto", "auto", choose_device("auto"))
    first, second, third = (registry.load_trajectory_model(None, None, d) for d in devices)
    assert first is second is third


@needs_gpu
def test_a_cuda_graph_gives_what_the_network_does_for_any_number_of_rows():
    network = torch.nn.Linear(3, 2).cuda()
    replayed = Replayed(network)
    for rows in (1, 5, 7, 5, 300):
        inputs = [np.random.default_rng(rows).random((rows, 3))]
        found, expected = (in_batches(f, inputs, "cuda") for f in (replayed, network))
        np.testing.assert_allclose(found, expected, atol=1e-6)


@needs_gpu
@pytest.mark.parametrize("name", NETWORKS)
def test_cuda_agrees_with_the_cpu(name):
    cpu, cuda = (score(model_of(name, device=d), cases_for(name))[0] for d in ("cpu", "cuda"))
    tolerance = 0.5 if registry.MODELS[name].kind == "trajectory" else 1e-3
    for key, values in vars(cpu).items():
        if isinstance(values, np.ndarray):
            np.testing.assert_allclose(getattr(cuda, key), values, atol=tolerance, rtol=0)


@needs_gpu
@pytest.mark.parametrize("name", ["mgaed", "attscns", "fstformer", "staeformer"])
def test_a_model_trained_on_cuda_serves_on_the_cpu(name):
    cases = cases_for(name)
    saved = train(tiny_job(name, device="cuda"), cases)
    model = registry.build(name, saved, "cpu", *([cases.graph] if "former" in name else []))
    assert score(model, cases)[1]["error"] < 1.5 * score(model_of(name), cases)[1]["error"]
