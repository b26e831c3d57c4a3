"""Boards on a real Redis Cluster, over TLS, each under a user of its own."""

import asyncio
import os
import re
import sys
from contextlib import aclosing
from importlib.resources import files

import pytest
from redis.exceptions import NoPermissionError

from swarmrun.blackboard import UNAVAILABLE, Blackboard, access
from swarmrun.blackboard.connection import (
    BOARD_VARIABLE,
    REDIS_CREDENTIALS_VARIABLE,
    REDIS_URL_VARIABLE,
    connect,
)
from swarmrun.launch.config import AGENT_MODULE, MONITOR_MODULE
from swarmrun.launch.local.child import Child
from swarmrun.launch.local.launcher import local_config
from swarmrun.manifest.loading import load_manifest
from tests.support.board_actors import Agent, events, open_board, snapshot
from tests.support.local_run import reviews
from tests.support.ports import free_port
from tests.support.redis_cluster import ADMIN_PASSWORD, cluster_files
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its address, and the folder of its administrator's credentials."""
    folder = tmp_path_factory.mktemp("cluster")
    for name, text in cluster_files("localhost").items():
        (folder / name).write_text(text)
    ports = [free_port() for _ in range(6)]
    script = f"cd {folder}; sh cluster.sh {folder} localhost 127.0.0.1 {' '.join(map(str, ports))}"
    nodes = Child.program(["sh", "-c", script], os.environ, folder / "log")
    try:
        wait_for((folder / "ready").exists)
        yield f"rediss+cluster://localhost:{ports[0]}", folder
    finally:
        nodes.kill()


@pytest.fixture
async def admin(server):
    async with aclosing(connect(*server)) as redis:
        yield redis


@pytest.fixture
def enrol(server, admin, tmp_path):
    async def enrol(board):
        """A folder of credentials, as a run's pods get it."""
        await access.grant(admin, board, ["first"])
        (folder := tmp_path / board).mkdir()
        given = {"username": board, "password": "first", "ca.crt": (server[1] / "ca.crt").read_text()}
        for name, text in given.items():
            (folder / name).write_text(text)
        return folder

    return enrol


async def test_a_whole_run_with_markers_and_a_queen(server, enrol, swarm):
    swarm.rows([row | {"shop": n % 5} for n, row in enumerate(reviews(100))])
    swarm.spec["inputs"][0]["areaField"] = "shop"
    swarm.worker["heat"] = "result.sentiment == 'negative'"
    swarm.spec |= {"topology": "hierarchical-mesh", "synthesis": {"instructions": "Summarise."}}
    config = local_config(load_manifest(swarm.folder / swarm.write()), swarm.folder, swarm.output)
    (file := swarm.folder / "config.json").write_text(config.model_dump_json())
    environment = swarm.environment | {
        REDIS_URL_VARIABLE: server[0],
        REDIS_CREDENTIALS_VARIABLE: str(await enrol("whole")),
        BOARD_VARIABLE: "whole",
    }
    log = swarm.folder / "log"
    modules = MONITOR_MODULE, AGENT_MODULE
    children = [
        Child.program([sys.executable, "-P", "-m", each, str(file)], environment, log) for each in modules
    ]
    try:
        await asyncio.to_thread(wait_for, lambda: "audit" in swarm.summary or "Traceback" in log.read_text())
    finally:
        for child in children:
            child.kill()
    assert "Traceback" not in log.read_text(), log.read_text()
    assert swarm.ending == ("Succeeded", "Complete")
    swarm.assert_one_record_each(100)


async def test_the_user_may_run_each_command_that_a_script_names(board):
    await access.grant(board.redis, "test", ["first"])
    sources = "".join(path.read_text() for path in files("swarmrun.blackboard").rglob("*.lua"))
    commands = {"LPUSH", *re.findall(r'redis\.p?call\(\s*"(\w+)"', sources)}
    assert len(commands) > 20
    described = await board.redis.execute_command("COMMAND")
    for command in commands:
        arguments = [board.prefix + "key"] * (abs(described[command.lower()]["arity"]) - 1)
        assert await board.redis.acl_dryrun("test", command, *arguments) == b"OK", command


async def test_a_user_is_confined_to_its_own_board(server, enrol):
    async with Blackboard(server[0], "ours", await enrol("ours")) as ours:
        await open_board(ours, tasks=1)
        async with Blackboard(server[0], "ours", await enrol("ours2")) as neighbour:
            for attempt in (
                neighbour.status,
                lambda: neighbour.join("a", "a"),
                lambda: neighbour.redis.publish(ours.prefix + "news", "a"),
                neighbour.redis.keys,
                lambda: neighbour.redis.scan(0),
                neighbour.redis.acl_users,
            ):
                with pytest.raises(NoPermissionError):
                    await attempt()
        assert await (await Agent.joined(ours)).claim(1) == ["0"]


async def test_a_password_rotates_under_a_client_and_dies_with_its_connections(server, admin, enrol):
    folder = await enrol("brief")
    async with Blackboard(server[0], "brief", folder) as board:
        await open_board(board, tasks=1)
        await access.grant(admin, "brief", ["second"])
        async with Blackboard(server[0], "brief", folder) as late:
            with pytest.raises(UNAVAILABLE):
                await late.status()
        (folder / "password").write_text("second")
        await admin.client_kill_filter(user="brief", target_nodes="all")
        assert await (await Agent.joined(board)).claim(1) == ["0"]

        await access.remove(admin, "brief")
        with pytest.raises(UNAVAILABLE):
            await board.status()
    assert "brief" not in await access.users(admin)
    assert [key async for key in admin.scan_iter("*brief*")] == []


async def test_a_run_waits_while_its_slot_moves_and_loses_no_task(server, admin, enrol):
    async def cluster(node, *words):
        return await admin.execute_command("CLUSTER", *words, target_nodes=node)

    async with Blackboard(server[0], "moving", await enrol("moving")) as board:
        await open_board(board, tasks=2)
        agent = await Agent.joined(board)
        claimed = await agent.claim(2)
        slot, source = admin.keyslot(board.prefix), admin.get_node_from_key(board.prefix)
        target = next(node for node in admin.get_primaries() if node != source)
        await cluster(target, "SETSLOT", slot, "IMPORTING", await cluster(source, "MYID"))
        await cluster(source, "SETSLOT", slot, "MIGRATING", heir := await cluster(target, "MYID"))
        with pytest.raises(UNAVAILABLE):
            await agent.settle(claimed)

        keys, password = await cluster(source, "GETKEYSINSLOT", slot, 100), ["AUTH", ADMIN_PASSWORD]
        move = ["MIGRATE", "127.0.0.1", target.port, "", 0, 5000, *password, "KEYS", *keys]
        await admin.execute_command(*move, target_nodes=source)
        for node in (target, source):
            await cluster(node, "SETSLOT", slot, "NODE", heir)
        await board.exchange(agent.last)
        assert [key for each in await events(board, "task:completed") for key in each.keys] == claimed
        assert (await snapshot(board)).in_progress == 0
