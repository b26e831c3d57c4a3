import os
from unittest import mock

import pytest

from swarmrun.blackboard import Blackboard
from tests.support.local_run import LocalRun
from tests.support.model_server import ModelServer
from tests.support.object_store import bucket, s3_endpoint  # noqa: F401
from tests.support.ports import free_port
from tests.support.redis_server import RedisServer


def pytest_configure():
    from hypothesis import HealthCheck, settings
    from hypothesis.internal.conjecture import providers

    settings.register_profile(
        "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
    )
    settings.load_profile("seeded")
    if examples := os.environ.get("FUZZ_EXAMPLES"):  # A longer search, with a new seed each time.
        settings.register_profile("long", settings(), derandomize=False, max_examples=int(examples))
        settings.load_profile("long")
    # It would also draw constants from whichever of our modules are loaded, so that a test's examples
    # changed with the tests before it, and with any edit. It has no setting for that.
    mock.patch.object(providers, "_get_local_constants", providers.Constants).start()


def pytest_xdist_auto_num_workers():
    """The tests spend about half their time waiting."""
    return min(2 * (os.cpu_count() or 1), 8)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Side by side, the tests that share a module's fixture stay in one process, which sets it up once."""
    for item in items:
        for name, (*_, fixture) in item._fixtureinfo.name2fixturedefs.items():
            if fixture.scope == "module":
                item.add_marker(pytest.mark.xdist_group(f"{item.path.stem}.{name}"))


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
    server = ModelServer(port=free_port()).start()
    yield server
    server.stop()


@pytest.fixture
def swarm(tmp_path, model):
    run = LocalRun(tmp_path, model.url)
    yield run
    run.kill()
