"""A run's own Redis."""

from base64 import b64decode, b64encode

from swarmrun.blackboard.server import server_arguments
from swarmrun.cluster.conventions import REDIS, KubeObject
from swarmrun.cluster.pods import Mount, claim_mount, requests, restricted_pod
from swarmrun.spec import Spec
from swarmrun_operator.objects.claims import claim_spec
from swarmrun_operator.observed import Observed, Run

PASSWORD_KEY = "password"
_PORT = 6379
# Redis holds a bounded window of the run, whatever the run's size.
_VOLUME_SIZE = "4Gi"


def redis_url(run: Run) -> str:
    return f"redis://{run.child_name(REDIS)}.{run.namespace}.svc:{_PORT}"


def password_in(secret: KubeObject) -> str:
    return b64decode(secret["data"][PASSWORD_KEY]).decode()


def redis_objects(run: Run, spec: Spec, image: str, observed: Observed) -> list[KubeObject]:
    existing = next((each for each in observed.children if each["kind"] == "PersistentVolumeClaim"), None)
    volume = claim_spec(_VOLUME_SIZE, spec.output.storage_class_name, existing)
    # Not headless: its address then outlives the pod, and no client waits for a DNS cache to expire.
    service = {"selector": run.labels(REDIS), "ports": [{"name": "redis", "port": _PORT}]}
    return [
        _secret(run, observed.password),
        run.child("v1", "PersistentVolumeClaim", REDIS) | {"spec": volume},
        run.child("v1", "Service", REDIS) | {"spec": service},
        _stateful_set(run, image),
    ]


def _secret(run: Run, password: str) -> KubeObject:
    files = {PASSWORD_KEY: password, "redis.conf": f"requirepass {password}\n"}
    data = {name: b64encode(text.encode()).decode() for name, text in files.items()}
    return run.child("v1", "Secret", REDIS) | {"data": data}


def _stateful_set(run: Run, image: str) -> KubeObject:
    name, labels = run.child_name(REDIS), run.labels(REDIS)
    container = {
        "name": REDIS,
        "image": image,
        "command": ["redis-server", "/secret/redis.conf", *server_arguments(dir="/data", port=str(_PORT))],
        "ports": [{"name": "redis", "containerPort": _PORT}],
        "readinessProbe": {"tcpSocket": {"port": "redis"}, "periodSeconds": 1},
        "resources": requests("100m", "128Mi"),
    }
    mounts = [
        Mount("secret", "/secret", {"secret": {"secretName": name}}, read_only=True),
        claim_mount("data", "/data", name),
    ]
    return run.child("apps/v1", "StatefulSet", REDIS) | {
        "spec": {
            "replicas": 1,
            "serviceName": name,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": restricted_pod(container, mounts, grace_seconds=10),
            },
        }
    }
