"""The opt-in tests with real models, which download them.

SWARMRUN_REAL_MODELS=1     runs the handler tests; they need the `demo` dependency group
SWARMRUN_TRANSFORMERS      the path of a `transformers` program, for the tests with an LLM server
SWARMRUN_REVIEWS           a folder of TSV files of `sentence<TAB>0 or 1`, in place of the few rows here
"""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.local_run import SENTIMENT
from tests.support.waiting import wait_for

LLM = "HuggingFaceTB/SmolLM2-360M-Instruct"
LLM_ROWS = 40
needs_embeddings = pytest.mark.skipif(not os.environ.get("SWARMRUN_REAL_MODELS"), reason="opt-in")
needs_llm = pytest.mark.skipif(not os.environ.get("SWARMRUN_TRANSFORMERS"), reason="opt-in")

# Model-written and model-labelled.
_FEW_ROWS = """\
Wonderful service and delicious food.\t1
The battery died within a week, awful.\t0
I love this headset, it works perfectly.\t1
Rude staff and a cold, tasteless meal.\t0
"""
HANDLER_FILES = {
    "embedding.py": (Path(__file__).parents[2] / "examples/topics/embedding.py").read_text(),
    "handlers.py": """\
from embedding import embed

PRAISE, BLAME = "Great, excellent, I love it. Highly recommended.", "Bad, terrible, I hate it. Do not buy."
AXIS = embed(PRAISE) - embed(BLAME)

def work(task, ctx):
    return {"sentiment": "positive" if embed(task.payload["text"]) @ AXIS > 0 else "negative"}
""",
}
HANDLER_WORKER = {"name": "classify", "handler": "handlers:work", "outputSchema": SENTIMENT, "concurrency": 2}
INPUT = {"uri": "*.tsv", "columns": ["text", "label"]}


def review_files(rows=None):
    """File names and contents, with about so many rows in all, evenly spread."""
    folder = os.environ.get("SWARMRUN_REVIEWS")
    files = (
        {path.name: path.read_text() for path in Path(folder).glob("*.tsv")}
        if folder
        else {"few.tsv": _FEW_ROWS}
    )
    step = max(1, sum(text.count("\n") for text in files.values()) // rows) if rows else 1
    return {name: "".join(text.splitlines(keepends=True)[::step]) for name, text in files.items()}


def llm_spec(url):
    examples = {
        "It broke on the first day.": "negative",
        "Friendly people and a lovely meal.": "positive",
        "Works just as I hoped.": "positive",
        "We waited an hour and the soup was cold.": "negative",
    }
    worker = {
        "name": "classify",
        "instructions": "Classify the sentiment of the review.",
        "prompt": "{{ text }}",
        "examples": [
            {"input": {"text": text}, "output": {"sentiment": each}} for text, each in examples.items()
        ],
        "outputSchema": SENTIMENT,
        "maxOutputTokens": 20,
    }
    return {
        "models": [{"name": "small", "model": LLM, "baseURL": url, "params": {"temperature": 0}}],
        "workers": [worker],
        "agents": {"max": 1, "concurrency": 2},
        "budget": {"tokens": 100_000},
    }


@contextmanager
def llm_server(host, port, prefix=()):
    """Runs `transformers serve`, and gives its base URL. `prefix` is a command to run it under."""
    program = shutil.which(os.environ["SWARMRUN_TRANSFORMERS"])
    command = [*prefix, program, "serve", LLM, "--host", host, "--port", str(port), "--dtype", "float32"]
    health = [*prefix, "curl", "-sf", "--noproxy", "*", f"http://{host}:{port}/health"]
    # Fetched beforehand, since under the prefix there may be no route out.
    download = [Path(program).with_name("hf"), "download", LLM, "--include=*.json", "--include=*.safetensors"]
    subprocess.run(download, check=True)
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}) as server:
        try:
            wait_for(lambda: subprocess.run(health, capture_output=True).returncode == 0, 300)
            yield f"http://{host}:{port}/v1"
        finally:
            server.terminate()


def check_accuracy(records, files):
    """Prints the share of all rows whose result agrees with the label, which must beat chance."""
    rows = sum(text.count("\n") for text in files.values())
    right = sum(
        (each["result"]["sentiment"] == "positive") == (each["payload"]["label"] == "1") for each in records
    )
    print(f"{right} of {rows} right ({right / rows:.1%}); {len(records)} complete")
    assert right / rows > 0.6
