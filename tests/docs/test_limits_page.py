"""The page of limits gives the source's figures."""

import re

import pytest

from swarmrun.common import limited_subprocess, nesting
from swarmrun.inputs import limits
from swarmrun.manifest import yaml_file
from swarmrun.models import media, prepared_post
from swarmrun.prompts import sandbox, schemas
from swarmrun.spec import pipelines, shared_calls
from swarmrun.storage import attachment_folder
from swarmrun.web import fetcher
from swarmrun.workers import effects, tool_calls
from swarmrun_agent.agent import task_runner
from swarmrun_agent.agent.consensus import vote_runner
from swarmrun_agent.monitor.batches import model_batches
from swarmrun_agent.monitor.plugins import memory
from tests.docs.pages import prose

UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
# The figures that a row starts with.
ROWS = {
    "The file": [yaml_file.MAX_BYTES, yaml_file.MAX_VALUES, yaml_file.MAX_EXPANDED_CHARS],
    "Its nesting": [yaml_file.MAX_DEPTH],
    "A schema": [schemas.MAX_SCHEMA_BYTES],
    "A template": [sandbox.MAX_TOKENS, sandbox.MAX_DEPTH],
    "A line": [limits.MAX_ROW_CHARS],
    "Columns": [limits.MAX_COLUMNS],
    "A row's nesting": [nesting.MAX_DEPTH],
    "A document": [limits.MAX_DOCUMENT_BYTES],
    "Memory to read": [limited_subprocess.BASE_BYTES],
    "CPU time to read": [limited_subprocess.BASE_SECONDS],
    "A commit": [limits.MAX_REPOSITORY_FILES],
    "One use of a template": [sandbox.MAX_SECONDS, sandbox.MAX_MADE_CHARS, sandbox.MAX_NUMBER_BITS],
    "A model's reply": [prepared_post.MAX_REPLY_BYTES],
    "A result": [task_runner.MAX_RESULT_BYTES, nesting.MAX_DEPTH, vote_runner.MAX_NESTING],
    "What one `ctx.recall`": [memory.ANSWER_BYTES],
    "[Pipelines]": [pipelines.MAX_STAGES],
    "An [attached file]": [attachment_folder.MAX_ATTACHMENT_BYTES, media.MAX_PIXELS // 10**6],
    "Images and pages": [attachment_folder.MAX_IMAGES, attachment_folder.MAX_ATTACHMENT_BYTES],
    "A message from an MCP server": [prepared_post.MAX_REPLY_BYTES],
    "Each line of a batch": [prepared_post.MAX_REPLY_BYTES],
    "A tool's result": [tool_calls.MAX_RESULT_CHARS],
    "The rows of a [pack]": [shared_calls.MAX_PACK_CHARS],
    "Open batches": [model_batches.MAX_OPEN],
    "Tasks that one result spawns": [effects.MAX_SPAWNS],
    "Redirects": [fetcher.MAX_REDIRECTS],
    "A robots.txt": [fetcher.ROBOTS_BYTES],
}


@pytest.mark.parametrize(("row", "figures"), ROWS.items(), ids=ROWS)
def test_a_row_has_the_figures_of_the_source(row, figures):
    (cell,) = re.findall(rf"^\| {re.escape(row)}[^|]*\|([^|]*)", prose("docs/limits.md"), re.MULTILINE)
    stated = [
        int(number.replace(",", "")) * UNITS[unit]
        for number, unit in re.findall(r"(\d[\d,]*) ?([KMG]iB)?", cell)
    ]
    assert stated[: len(figures)] == figures
