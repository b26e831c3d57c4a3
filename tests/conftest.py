import pytest

from swarmrun.blackboard import Blackboard
from tests.support.local_run import LocalRun
from tests.support.model_server import ModelServer
from tests.support.object_store import bucket, s3_endpoint  # noqa: F401
from tests.support.redis_server import RedisServer


def pytest_configure():
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
async def board(redis_server):
    async with Blackboard(redis_server.url, "test") as board:
        await board.redis.flushall()
        yield board


@pytest.fixture
def model():
    server = ModelServer().start()
    yield server
    server.stop()


@pytest.fixture
def swarm(tmp_path, model):
    run = LocalRun(tmp_path, model.url)
    yield run
    run.kill()
