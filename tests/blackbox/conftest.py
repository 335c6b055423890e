import pytest
from scene import Scene


@pytest.fixture
def scene():
    with Scene() as made:
        yield made
