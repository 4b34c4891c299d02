import pytest

from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.device.worker.backend import Worker


@pytest.fixture(scope="package")
def native():
    with Worker() as worker:
        yield worker


@pytest.fixture(scope="package")
def sanitizer():
    with Sanitizer() as backend:
        yield backend


@pytest.fixture(scope="package", params=["native", "sanitizer"])
def worker(request):
    return request.getfixturevalue(request.param)
