"""Offers the tools of an MCP server to a model."""

import re
from contextlib import suppress
from typing import Any

import jsonschema_rs
import mcp
import msgspec
from mcp.types import EmbeddedResource, ResourceLink, TextContent, TextResourceContents

from swarmrun.common.failures import RunFailed
from swarmrun.common.hashing import digest
from swarmrun.common.text import as_text, suggest
from swarmrun.prompts.schemas import Schema
from swarmrun.spec.tools import ToolEntry
from swarmrun.tools.mcp_connection import McpConnection
from swarmrun.tools.tool import LONGEST_NAME, Slot, Tool, ToolContext, ToolError


class McpTool(Tool):
    """One tool of an MCP server. Its name starts with the server's."""

    def __init__(self, entry: ToolEntry, listed: mcp.Tool, server: McpConnection, slot: Slot | None) -> None:
        self._server, self._own_name = server, listed.name
        name = f"{entry.name}_{re.sub(r'[^-_a-zA-Z0-9]', '_', listed.name)}"
        if len(name) > LONGEST_NAME:
            name = name[: LONGEST_NAME - 8] + digest(listed.name)[:8]
        parameters = {"type": "object", "properties": {}} | listed.input_schema
        self._schema: Schema | None = None
        with suppress(ValueError, jsonschema_rs.ReferencingError):  # The server checks the arguments too.
            self._schema = Schema(parameters)
        super().__init__(name, listed.description or "", parameters, entry, slot)

    def _check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if self._schema and (problem := self._schema.problem(arguments)):
            raise ValueError(problem)
        return arguments

    async def _prepare(self) -> None:
        await self._server.session()

    async def _run(self, arguments: dict[str, Any], context: ToolContext) -> str:
        result = await self._server.call(self._own_name, arguments, context.idempotency_key)
        parts = [self._text_of(each, context) for each in result.content]
        if result.structured_content is not None and not _is_in_texts(result.structured_content, parts):
            parts.append(as_text(result.structured_content))
        if result.is_error:
            raise ToolError("\n".join(parts) or "the server gave no reason")
        return "\n".join(parts)

    def _text_of(self, part: Any, context: ToolContext) -> str:
        match part:
            case TextContent(text=text) | EmbeddedResource(resource=TextResourceContents(text=text)):
                return text
            case ResourceLink(name=name, uri=uri):
                return f"{name}: {uri}"
        context.task.warn(
            f"toolMedia: {self.name} returned content of type {part.type}, and only text is read"
        )
        return f"[content of type {part.type} is left out]"


def _is_in_texts(structured: Any, texts: list[str]) -> bool:
    """Most servers send a result both ways. Many wrap it in one key, or have a text for each item."""
    is_wrapped = isinstance(structured, dict) and len(structured) == 1
    (value,) = structured.values() if is_wrapped else [structured]
    if any(_says(text, structured) or _says(text, value) for text in texts):
        return True
    return isinstance(value, list) and 0 < len(value) == len(texts) and all(map(_says, texts, value))


def _says(text: str, value: Any) -> bool:
    with suppress(msgspec.DecodeError, RecursionError):
        return bool(text == value or msgspec.json.decode(text) == value)
    return False


async def tools_of(entry: ToolEntry, server: McpConnection, slot: Slot | None) -> list[Tool]:
    """The server's tools that the entry allows. Sorting makes every agent send the same request."""
    await server.session()
    listed = {each.name: each for each in server.listed}
    for name in entry.allow or ():
        if name not in listed:
            problem = f"the MCP server {entry.name!r} has no tool {name!r}: {suggest(name, listed)}"
            raise RunFailed("InvalidManifest", problem)
    if not listed:
        raise RunFailed("InvalidManifest", f"the MCP server {entry.name!r} has no tools")
    return [McpTool(entry, listed[name], server, slot) for name in sorted({*(entry.allow or listed)})]
