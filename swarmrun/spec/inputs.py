"""Where the tasks come from."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from swarmrun.spec.base import JsonObject, Name, ObjectRef, SpecModel, cel, repeated

Format = Literal["csv", "tsv", "jsonl", "text", "lines"]

_ONE_SOURCE = "give either uri or items"
_ONE_MOUNT = "configMapRef and volumeClaimRef each need a uri, and exclude each other"


class Input(SpecModel):
    """A source of tasks: each row, or each document, becomes one."""

    model_config = ConfigDict(
        json_schema_extra=cel(
            ("has(self.uri) != has(self.items)", _ONE_SOURCE),
            (
                "[has(self.items), has(self.configMapRef), has(self.volumeClaimRef)].filter(x, x).size() < 2",
                _ONE_MOUNT,
            ),
        )
    )

    uri: Annotated[str, Field(min_length=1, max_length=4096)] | None = None
    """A file, glob or folder. Relative to the manifest when local, and to configMapRef or volumeClaimRef
    on a cluster."""
    items: Annotated[list[JsonObject], Field(min_length=1)] | None = None
    """Rows written into the manifest."""
    config_map_ref: ObjectRef | None = None
    """On a cluster, the ConfigMap whose keys are the files that uri names. Ignored when local."""
    volume_claim_ref: ObjectRef | None = None
    """On a cluster, the PersistentVolumeClaim that holds the files that uri names. Ignored when local."""
    format: Format | None = None
    """How to read the files. By default their suffix decides, and a folder's files are text: one task a
    file, with the fields path and text. With lines, each line is a task with the field text."""
    columns: Annotated[list[str], Field(min_length=1)] | None = None
    """Column names for a CSV or TSV file that has no header row."""
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The separator of a CSV or TSV file. By default it is read from the header."""
    encoding: str = "utf-8"
    """The files' text encoding, such as cp1252 or utf-16."""
    id_field: str | None = None
    """The field that becomes taskId. By default the id is the file's name and the row's number."""
    worker: Name | None = None
    """The worker that does these tasks. By default the first."""
    area_field: str | None = None
    """The field that names the task's area, to which markers attach. By default a chunk's area is its
    document, a document's is its folder, and a row's is the host in its field url."""
    priority_field: str | None = None
    """The field with which a row sets its own priority: critical, high, normal or low."""
    worker_field: str | None = None
    """The field with which a row names its own worker."""
    model_field: str | None = None
    """The field with which a row names its own model tier."""
    ttl_ms_field: str | None = None
    """The field with which a row sets how many milliseconds it may wait unclaimed."""
    max_tokens_per_execution_field: str | None = None
    """The field with which a row sets its own cap on prompt, output and repairs together."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding; try utf-8, cp1252 or utf-16") from None
        return codecs.lookup(encoding).name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.uri is None) == (self.items is None):
            raise ValueError(_ONE_SOURCE)
        if sum(given is not None for given in (self.items, self.config_map_ref, self.volume_claim_ref)) > 1:
            raise ValueError(_ONE_MOUNT)
        if twice := repeated(self.columns or ()):
            raise ValueError(f"columns names {twice[0]!r} twice")
        return self
