import pytest

from tests.operator.world import World


@pytest.fixture
def world():
    """A run that has just been applied."""
    return World().settle()


@pytest.fixture
def running(world):
    """A run with results, four agents at work, and more to do."""
    return world.report(agents=4, complete=10, in_progress=40, unclaimed=100)
