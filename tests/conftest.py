import os
import socket

import pytest
from hypothesis import settings

os.environ["HF_HUB_OFFLINE"] = "1"
for name in [name for name in os.environ if name.startswith("WEBCARS_") or name.lower().endswith("_proxy")]:
    del os.environ[name]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    os.environ["WEBCARS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def checked(host, *arguments, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"a test tried to look up {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", checked)


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "workspace"


@pytest.fixture
def site(monkeypatch):
    from fake_site import Site

    monkeypatch.setattr("webcars_cli.web.client.FIRST_BACKOFF", 0.01)
    with Site() as running:
        yield running


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")
