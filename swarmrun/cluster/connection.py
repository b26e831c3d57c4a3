"""One namespace of a cluster, through the official client, with errors that a user can act on."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kubernetes import client, config
from kubernetes.client.exceptions import ApiException
from kubernetes.stream import portforward, stream
from urllib3.exceptions import HTTPError
from websocket import WebSocket
from yaml import YAMLError  # type: ignore[import-untyped]

from swarmrun.cluster.conventions import KubeObject, selector
from swarmrun.errors import SwarmError
from swarmrun.spec.run import GROUP, PLURAL, VERSION

_TIMEOUT_SECONDS = 30.0


class Connection:
    def __init__(self, namespace: str | None, context: str | None) -> None:
        self._settings = client.Configuration()
        self.namespace = _configure(self._settings, context, namespace)
        self._settings.retries = 1
        api = client.ApiClient(self._settings)
        self.core, self.batch = client.CoreV1Api(api), client.BatchV1Api(api)
        self._custom = client.CustomObjectsApi(api)

    def call(self, method: Callable[..., Any], **arguments: Any) -> KubeObject | None:
        """What a method of the client returns in this namespace, as JSON. None if it is not found."""
        with self._explained():
            response = method(
                namespace=self.namespace,
                _preload_content=False,
                _request_timeout=_TIMEOUT_SECONDS,
                **arguments,
            )
            return dict(json.loads(response.data))
        return None

    def swarm_run(self, name: str) -> KubeObject | None:
        read = self._custom.get_namespaced_custom_object
        return self.call(read, group=GROUP, version=VERSION, plural=PLURAL, name=name)

    def patch_swarm_run(self, name: str, patch: KubeObject) -> KubeObject | None:
        merge = self._custom.patch_namespaced_custom_object
        where = {"group": GROUP, "version": VERSION, "plural": PLURAL, "name": name}
        return self.call(merge, **where, body=patch, _content_type="application/merge-patch+json")

    def pods(self, labels: dict[str, str]) -> list[KubeObject]:
        found = self.call(self.core.list_namespaced_pod, label_selector=selector(labels))
        return list(found["items"]) if found else []

    def open_socket(self, method: Callable[..., Any], pod: str, **arguments: Any) -> WebSocket:
        """The connection of an exec or an attach. Each frame starts with the number of its channel."""
        try:
            opened = stream(
                method,
                pod,
                self.namespace,
                _preload_content=False,
                # Under later versions the API server relays through a buffer, and pings, which can make a
                # node reset the connection while a slow reader still has output to fetch.
                _headers={"sec-websocket-protocol": "v4.channel.k8s.io"},
                **arguments,
            )
        except ApiException as error:
            # The client joins the handshake's status line, headers and body with this mark.
            status, *rest = str(error.reason).split(" -+-+- ")
            raise SwarmError(f"cannot connect to pod {pod}: {status} {' '.join(rest[1:])}") from None
        websocket: WebSocket = opened.sock
        return websocket

    def forward(self, pod: str, port: int) -> socket.socket:
        """A connection to a port on the pod's loopback address."""
        method = self.core.connect_get_namespaced_pod_portforward
        try:
            forwarded = portforward(method, pod, self.namespace, ports=str(port))
        except ApiException as error:
            if "403 Forbidden" in str(error.reason):
                raise SwarmError("the Python client needs the right to create pods/portforward") from None
            raise ConnectionError(str(error.reason)) from None
        connection: socket.socket = forwarded.socket(port)
        return connection

    def apply(self, patch: Callable[..., Any], wanted: KubeObject, **where: str) -> KubeObject:
        """Creates or updates an object, by server-side apply through its kind's patch method."""
        how = {"field_manager": "swarmrun", "force": True, "_content_type": "application/apply-patch+yaml"}
        if not (applied := self.call(patch, **where, **how, name=wanted["metadata"]["name"], body=wanted)):
            raise SwarmError(f"the cluster has no namespace {self.namespace}, or no SwarmRun operator")
        return applied

    def apply_swarm_run(self, manifest: KubeObject) -> KubeObject:
        patch = self._custom.patch_namespaced_custom_object
        return self.apply(patch, manifest, group=GROUP, version=VERSION, plural=PLURAL)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        host = self._settings.host
        try:
            yield
        except ApiException as error:
            if error.status == 401:
                raise SwarmError(f"the cluster at {host} refused your credentials; log in again") from None
            if error.status != 404:
                raise SwarmError(f"the cluster at {host} said: {_message(error)}") from None
        except HTTPError as error:
            raise SwarmError(
                f"cannot reach the cluster at {host}: {getattr(error, 'reason', error)}"
            ) from None


def _configure(settings: client.Configuration, context: str | None, namespace: str | None) -> str:
    """Loads the credentials as kubectl would, and returns the namespace to use."""
    files = os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        if any(os.path.exists(os.path.expanduser(file)) for file in files.split(os.pathsep)):
            config.load_kube_config(files, context, settings)  # type: ignore[no-untyped-call]
            contexts, current = config.list_kube_config_contexts(files)  # type: ignore[no-untyped-call]
            chosen = next(each for each in contexts if each["name"] == (context or current["name"]))
            return namespace or chosen["context"].get("namespace") or "default"
        if context or "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise SwarmError(f"no cluster is configured: {files} does not exist")
        config.load_incluster_config(settings)  # type: ignore[no-untyped-call]
        with open("/var/run/secrets/kubernetes.io/serviceaccount/namespace") as own:
            return namespace or own.read().strip()
    except (config.ConfigException, YAMLError, OSError, TypeError) as error:  # TypeError: not a mapping.
        raise SwarmError(f"cannot use the cluster configuration in {files}: {error}") from None


def _message(error: ApiException) -> str:
    try:
        return str(json.loads(error.body or "")["message"])
    except (ValueError, KeyError, TypeError):
        return str(error.reason)
