"""Opt-in: real reviews through real models. tests/support/real_models.py names the variables."""

import shutil
from pathlib import Path

import pytest

from tests.cluster.driver import core_object, swarm_run
from tests.support import real_models

pytestmark = pytest.mark.timeout(1800, func_only=True)

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
# The model goes into the image, since the cluster may have no route out.
DOCKERFILE = """
FROM {base}
USER 0
RUN pip install --no-cache-dir -c /opt/constraints.txt onnxruntime "tokenizers>=1" numpy huggingface-hub
COPY hub /opt/hub
COPY *.py /app/
ENV HF_HUB_CACHE=/opt/hub HF_HUB_OFFLINE=1
USER 65532:65532
"""


def run_and_check(namespace, name, files, spec):
    source = real_models.INPUT | {"configMapRef": {"name": name}}
    namespace.apply(core_object("ConfigMap", name, data=files), swarm_run(name, inputs=[source], **spec))
    status = namespace.finish(name, seconds=1500)
    print({field: status.get(field) for field in ("phase", "message", "tasks", "startedAt", "finishedAt")})
    assert status["phase"] in ("Succeeded", "Partial")
    real_models.check_accuracy(namespace.results(name), files)


@real_models.needs_embeddings
def test_reviews_through_a_real_model_in_a_handler(namespace, tmp_path):
    from huggingface_hub import hf_hub_download

    hf_hub_download(EMBEDDING_MODEL, "onnx/model.onnx")
    cached = Path(hf_hub_download(EMBEDDING_MODEL, "tokenizer.json")).parents[2]
    shutil.copytree(cached, tmp_path / "hub" / cached.name, ignore=shutil.ignore_patterns("blobs"))
    dockerfile = DOCKERFILE.format(base=namespace.cluster.agent_image)
    for name, text in (real_models.HANDLER_FILES | {"Dockerfile": dockerfile}).items():
        (tmp_path / name).write_text(text)
    image = namespace.cluster.host.build(tmp_path / "Dockerfile", "swarmrun-embedding", tmp_path)
    namespace.cluster.host.load(image)
    spec = {"workers": [real_models.HANDLER_WORKER], "agents": {"max": 2}, "pods": {"image": image}}
    run_and_check(namespace, "embedding", real_models.review_files(), spec)


@real_models.needs_llm
def test_reviews_through_a_real_llm_server(namespace):
    host = namespace.cluster.host
    with real_models.llm_server(host.address, 18000, host.prefix) as url:
        files = real_models.review_files(real_models.LLM_ROWS)
        run_and_check(namespace, "llm", files, real_models.llm_spec(url))
