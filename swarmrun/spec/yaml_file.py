"""A YAML file as the JSON that Kubernetes would make of it."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.reader import ReaderError

from swarmrun.errors import ManifestError

MAX_DEPTH, MAX_CHARS = 200, 64 * 2**20
_CURES = {
    "\t": "indent with spaces, not tabs",
    "```": "remove the ``` lines around the manifest",
    "\xa0": "it has a no-break space, as text copied from a page does; type a space there",
}


class _JsonConstructor(SafeConstructor):
    """Leaves dates as they were typed, as Kubernetes does."""

    def construct_whole_number(self, node: ScalarNode) -> Any:
        # Kubernetes would read it as octal, and an id or a postcode would lose its zeros.
        if re.fullmatch(r"0[0-9]+", node.value):
            problem = f"{node.value} starts with a zero; put it in quotes to keep that, or drop the zero"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark)
        return self.construct_yaml_int(node)


_JsonConstructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
_JsonConstructor.add_constructor("tag:yaml.org,2002:int", _JsonConstructor.construct_whole_number)


def read_documents(path: Path) -> list[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _JsonConstructor
    try:
        content = path.read_bytes()
        documents = [document for document in yaml.load_all(content) if document is not None]
        _measure(documents, 0, {})
    except OSError as error:
        raise ManifestError(f"{path}: {error.strerror}") from None
    except MarkedYAMLError as error:
        raise ManifestError(f"{path} is not valid YAML: {_explain(error)}") from None
    except ReaderError as error:
        raise ManifestError(
            f"{path}, position {error.position:,}: {error.reason}; save it as plain UTF-8 text"
        ) from None
    except RecursionError:
        raise ManifestError(f"{path} is nested more than {MAX_DEPTH} deep") from None
    except (YAMLError, ValueError) as error:
        raise ManifestError(f"{path} is not valid YAML: {error}") from None
    return documents


def _explain(error: MarkedYAMLError) -> str:
    """The line is not quoted, since it may hold a key."""
    marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
    for mark in marks:
        lines = getattr(mark, "buffer", "").split("\n")
        # The parser often notices a line late.
        for number in (mark.line, mark.line - 1):
            line = lines[number] if 0 <= number < len(lines) else ""
            if cure := next((cure for sign, cure in _CURES.items() if sign in line), None):
                return f"line {number + 1}: {cure}"
    began = f" ({error.context}, line {marks[0].line + 1})" if error.context and len(marks) > 1 else ""
    return f"line {marks[-1].line + 1}, column {marks[-1].column + 1}: {error.problem}{began}"


def _measure(value: Any, depth: int, sizes: dict[int, int]) -> int:
    """The size once aliases are expanded, found without expanding them."""
    if not isinstance(value, dict | list):
        return 1 + len(value) if isinstance(value, str) else 4
    if depth > MAX_DEPTH:
        raise RecursionError
    if id(value) not in sizes:
        children = [*value, *value.values()] if isinstance(value, dict) else value
        sizes[id(value)] = 2 + sum(_measure(child, depth + 1, sizes) for child in children)
    if sizes[id(value)] > MAX_CHARS:
        raise ValueError(f"it has over {MAX_CHARS:,} characters once its aliases are expanded")
    return sizes[id(value)]
