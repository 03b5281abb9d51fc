import os
import subprocess

import pytest

from aiscast.cli.second_compiler import second_compiler
from aiscast_models.geometry.sphere import bucket_of
from aiscast_models.kernels import kernel

pytestmark = pytest.mark.slow


@pytest.fixture
def started(monkeypatch, tmp_path):
    processes, popen = [], subprocess.Popen

    def noted(*arguments, **options):
        processes.append(popen(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", noted)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    bucket_of(1, 4)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return processes


def test_it_starts_once_and_only_when_something_is_compiled(started):
    with second_compiler():
        bucket_of(1, 4)
        assert not started
        assert kernel()(lambda n: max(n, 1))(2) == 2
        assert [process.wait() for process in started] == [0]


def test_it_ends_with_the_command(started):
    with second_compiler():
        kernel()(lambda n: n + 1)(1)
    assert [process.poll() < 0 for process in started] == [True]
