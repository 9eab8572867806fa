import pytest

from tests.net.wire import Deployment


@pytest.fixture
def deployment():
    with Deployment() as deployment:
        yield deployment
