"""What a decision about a run is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from swarmrun.cluster.conventions import COMPONENT_LABEL, RUN_LABEL, UID_LABEL, KubeObject
from swarmrun.errors import ManifestError
from swarmrun.prices import Tariff, tariffs
from swarmrun.spec import Spec, Status
from swarmrun.spec.manifest import parse_manifest
from swarmrun.spec.run import GROUP, KIND, VERSION


class Images(NamedTuple):
    agent: str
    redis: str


class Manifest(NamedTuple):
    spec: Spec
    tariffs: dict[str, Tariff]


class Run:
    """One generation of a SwarmRun."""

    def __init__(self, body: KubeObject) -> None:
        metadata = body["metadata"]
        self.name: str = metadata["name"]
        self.namespace: str = metadata["namespace"]
        self.uid: str = metadata["uid"]
        self.generation: int = metadata["generation"]
        self._body = body

    @cached_property
    def manifest(self) -> Manifest | ManifestError:
        """The CRD cannot check everything: templates, schemas and prices are checked here."""
        try:
            spec = parse_manifest(self._body).spec
            return Manifest(spec, tariffs(spec))
        except ManifestError as error:
            return error

    @property
    def owner_reference(self) -> KubeObject:
        version = f"{GROUP}/{VERSION}"
        return {"apiVersion": version, "kind": KIND, "name": self.name, "uid": self.uid, "controller": True}

    def child_name(self, component: str) -> str:
        # The suffix keeps clear of the user's own objects, and of what an earlier run of this name left.
        return f"{self.name}-{component}-{self.uid[:5]}"

    def labels(self, component: str) -> dict[str, str]:
        return {RUN_LABEL: self.name, UID_LABEL: self.uid, COMPONENT_LABEL: component}

    def child(self, version: str, kind: str, component: str, name: str | None = None) -> KubeObject:
        """The head of an object that Kubernetes deletes with the run."""
        metadata = {
            "name": name or self.child_name(component),
            "namespace": self.namespace,
            "labels": self.labels(component),
            "ownerReferences": [self.owner_reference],
        }
        return {"apiVersion": version, "kind": kind, "metadata": metadata}


@dataclass(frozen=True, kw_only=True)
class Observed:
    now: float
    """Seconds since the epoch."""
    watching_since: float
    """When this operator began to look at the run."""
    stored: Status
    """The run's .status."""
    password: str
    """Redis's, or a new one if it has none yet."""
    reported: Status | None = None
    """What the monitor last published. None if there is nothing, or Redis did not answer."""
    seats: Sequence[str] = ()
    """Agents that had a seat before the pods were listed, so that a missing pod is a dead agent."""
    pods: Sequence[KubeObject] = ()
    children: Sequence[KubeObject] = ()
    """What the operator has made for this run, but for the output claim."""
    output_claim: KubeObject | None = None
    refusal: str | None = None
    """Why the API server last refused one of the run's objects."""
