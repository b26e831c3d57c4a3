"""Sentence embeddings from all-MiniLM-L6-v2 (Apache-2.0), in ONNX. The first use downloads 90 MB."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256

_tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
_options = onnxruntime.SessionOptions()
_options.intra_op_num_threads = 1  # The swarm does the work in parallel.
_session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), _options)


def embed(text: str) -> np.ndarray:
    """A unit vector for the start of the text."""
    ids = np.array([_tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS)).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    vector = _session.run(None, inputs)[0][0].mean(axis=0)
    return vector / np.linalg.norm(vector)
