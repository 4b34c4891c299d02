import pytest

from pitchspec.device.worker import Worker


@pytest.fixture(scope="package")
def native():
    with Worker() as worker:
        yield worker


@pytest.fixture(scope="package")
def simulator():
    with Worker("oclgrind") as worker:
        yield worker


@pytest.fixture(scope="package", params=["native", "simulator"])
def worker(request):
    return request.getfixturevalue(request.param)
