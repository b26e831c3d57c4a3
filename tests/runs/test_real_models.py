import socket

import pytest

from tests.support import real_models

pytestmark = pytest.mark.timeout(1800)


def run_and_check(swarm, files, spec):
    for name, text in (files | real_models.HANDLER_FILES).items():
        (swarm.folder / name).write_text(text)
    swarm.spec = spec | {"inputs": [real_models.INPUT]}
    swarm.start()
    assert swarm.wait(1500) in (0, 3)
    print(swarm.printed)
    real_models.check_accuracy(swarm.records().values(), files)


@real_models.needs_embeddings
def test_reviews_through_a_real_model_in_a_handler(swarm):
    run_and_check(
        swarm, real_models.review_files(), {"workers": [real_models.HANDLER_WORKER], "agents": {"max": 2}}
    )


@real_models.needs_llm
def test_reviews_through_a_real_llm_server(swarm):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with real_models.llm_server("127.0.0.1", port) as url:
        run_and_check(swarm, real_models.review_files(real_models.LLM_ROWS), real_models.llm_spec(url))
