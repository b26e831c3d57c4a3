"""Curator on its direct OpenAI backend, with its rate limits out of the way and no live display."""

import json
import os
import sys
import sysconfig
from typing import Literal

# These are read on import.
os.environ |= {
    "TELEMETRY_ENABLED": "false",
    "CURATOR_VIEWER": "false",
    "CURATOR_DISABLE_RICH_DISPLAY": "1",
    "CURATOR_CACHE_DIR": os.path.abspath("cache"),
    "HF_HOME": os.path.abspath("cache"),
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    # It would download a vocabulary, of which litellm has a copy.
    "TIKTOKEN_CACHE_DIR": sysconfig.get_path("purelib") + "/litellm/litellm_core_utils/tokenizers",
}

from bespokelabs import curator
from datasets import Dataset
from pydantic import BaseModel

job = json.loads(sys.argv[1])


class Result(BaseModel):
    sentiment: Literal["positive", "negative"]


class Classifier(curator.LLM):
    response_format = Result

    def prompt(self, row):
        return row["text"]

    def parse(self, row, response):
        return {"payload": row, "result": response.model_dump()}


classifier = Classifier(
    # A model that it has no price for costs it an exception on every row.
    model_name="gpt-4o-mini",
    system_prompt=job["instructions"],
    generation_params={"max_completion_tokens": job["maxOutputTokens"]},
    backend="openai",
    backend_params={
        "base_url": job["url"],
        "api_key": "none",
        "max_concurrent_requests": job["inFlight"],
        "max_requests_per_minute": 10**8,
        "max_tokens_per_minute": 10**12,
    },
)
classifier(Dataset.from_json(job["input"])).dataset.to_json(job["output"])
