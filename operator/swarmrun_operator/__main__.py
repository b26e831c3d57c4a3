"""The operator's entry point. It runs in a pod, under that pod's service account."""

import argparse
import asyncio
import logging

from kubernetes.aio.client import ApiClient, Configuration
from kubernetes.aio.config import load_incluster_config

from swarmrun_operator.api import Api
from swarmrun_operator.observed import Images
from swarmrun_operator.watches import watch


async def main() -> None:
    parser = argparse.ArgumentParser(prog="swarmrun_operator", description=__doc__)
    parser.add_argument("--agent-image", required=True, help="the image of agents, monitors and readers")
    parser.add_argument("--redis-image", required=True, help="an image with redis-server on its path")
    parser.add_argument("--health-port", type=int, default=8080, help="where /healthz is served")
    options = parser.parse_args()

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    for chatty in ("kopf.objects", "aiohttp.access"):  # A line for each event, and for each probe.
        logging.getLogger(chatty).setLevel(logging.WARNING)

    configuration = Configuration()
    load_incluster_config(configuration)  # type: ignore[no-untyped-call]
    async with ApiClient(configuration) as client:
        images = Images(options.agent_image, options.redis_image)
        await watch(Api(client), images, f"http://0.0.0.0:{options.health_port}/healthz")


asyncio.run(main())
