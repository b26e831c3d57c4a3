"""The monitor and the agents: each a Deployment, and a ConfigMap with its RunConfig."""

import math
from hashlib import sha256
from pathlib import Path

from swarmrun import launch
from swarmrun.cluster.conventions import (
    AGENT,
    MONITOR,
    OUTPUT_FOLDER,
    OUTPUT_MOUNT,
    REDIS,
    KubeObject,
    output_claim_name,
)
from swarmrun.cluster.pods import (
    Mount,
    claim_mount,
    config_map_mount,
    requests,
    restricted_pod,
    scratch_mount,
)
from swarmrun.launch import RunConfig
from swarmrun.spec import Spec
from swarmrun_operator.objects.redis import PASSWORD_KEY, redis_url
from swarmrun_operator.observed import Manifest, Run

# Where a custom image keeps its handlers and files.
_HOME = Path("/app")
_SCRATCH = "/scratch"
_GRACE_BEYOND_DRAIN_SECONDS = 5
_MODULES = {AGENT: launch.AGENT_MODULE, MONITOR: launch.MONITOR_MODULE}


def monitor_objects(run: Run, manifest: Manifest, image: str) -> list[KubeObject]:
    inputs, input_homes = _input_mounts(manifest.spec)
    config = _config(run, manifest).model_copy(
        update={"generation": run.generation, "input_homes": input_homes}
    )
    mounts = [
        claim_mount("output", OUTPUT_MOUNT, output_claim_name(run.name)),
        scratch_mount("scratch", _SCRATCH),
        *inputs,
    ]
    rollout = {"replicas": 1, "strategy": {"type": "Recreate"}}
    return _process(run, MONITOR, image, config, rollout, mounts=mounts, variables=[])


def agent_objects(run: Run, manifest: Manifest, image: str, replicas: int) -> list[KubeObject]:
    # Two tiers may use the same key of different Secrets, and a key need not be a variable's name.
    keys = {
        model.name: (f"SWARMRUN_API_KEY_{number}", secret)
        for number, model in enumerate(manifest.spec.models)
        if (secret := model.api_key_secret_ref)
    }
    config = _config(run, manifest._replace(spec=_used_by_agents(manifest.spec)))
    config.key_variables = {tier: variable for tier, (variable, _) in keys.items()}
    variables = [
        {"name": launch.AGENT_NAME_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        *(_from_secret(variable, secret.name, secret.key) for variable, secret in keys.values()),
    ]
    within_ceiling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": "50%"}}
    rollout = {"replicas": replicas, "strategy": within_ceiling}
    return _process(run, AGENT, image, config, rollout, mounts=[], variables=variables)


def _used_by_agents(spec: Spec) -> Spec:
    """The spec with constants in place of what agents do not read, so that editing that restarts none."""
    used = spec.model_dump(mode="json", exclude_none=True, include={"models", "workers", "synthesis"})
    return Spec.model_validate(
        used
        | {
            "agents": {"concurrency": spec.agents.concurrency},
            "termination": {"startupDeadline": spec.termination.startup_deadline},
            "inputs": [{"items": [{}]}],
            "budget": {"tokens": 1},
        }
    )


def _config(run: Run, manifest: Manifest) -> RunConfig:
    return RunConfig(
        name=run.name,
        spec=manifest.spec,
        tariffs=manifest.tariffs,
        home=_HOME,
        handler_homes=[Path(mount.path) for mount in _handler_mounts(manifest.spec)],
        output=Path(OUTPUT_FOLDER),
        scratch=Path(_SCRATCH),
    )


def _handler_mounts(spec: Spec) -> list[Mount]:
    names = dict.fromkeys(worker.config_map_ref.name for worker in spec.workers if worker.config_map_ref)
    return [config_map_mount(f"handlers-{n}", f"/handlers/{name}", name) for n, name in enumerate(names)]


def _input_mounts(spec: Spec) -> tuple[list[Mount], dict[int, Path]]:
    """Each source once, since a pod that names a claim twice never starts; and each input's home."""
    mounts: dict[str, Mount] = {}
    homes = {}
    for number, source in enumerate(spec.inputs):
        volume = f"input-{number}"
        if reference := source.config_map_ref:
            mount = config_map_mount(volume, f"/inputs/configmaps/{reference.name}", reference.name)
        elif reference := source.volume_claim_ref:
            mount = claim_mount(volume, f"/inputs/claims/{reference.name}", reference.name, read_only=True)
        else:
            continue
        mounts.setdefault(mount.path, mount)
        homes[number] = Path(mount.path)
    return list(mounts.values()), homes


def _from_secret(variable: str, secret: str, key: str) -> KubeObject:
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}


def _process(
    run: Run,
    component: str,
    image: str,
    config: RunConfig,
    rollout: KubeObject,
    *,
    mounts: list[Mount],
    variables: list[KubeObject],
) -> list[KubeObject]:
    text = config.model_dump_json(exclude_none=True)
    # Named by its content: a change restarts the pods, and no node can serve them a stale copy.
    config_name = f"{run.child_name(component)}-{sha256(text.encode()).hexdigest()[:10]}"
    container = {
        "name": component,
        "image": image,
        "command": ["python", "-m", _MODULES[component], "/config/run.json"],
        "env": [
            {"name": "HOME", "value": "/tmp"},
            {"name": launch.REDIS_URL_VARIABLE, "value": redis_url(run)},
            _from_secret(launch.REDIS_PASSWORD_VARIABLE, run.child_name(REDIS), PASSWORD_KEY),
            *variables,
        ],
        "resources": requests("100m", "128Mi"),
    }
    mounts = [
        config_map_mount("config", "/config", config_name),
        scratch_mount("tmp", "/tmp"),
        *_handler_mounts(config.spec),
        *mounts,
    ]
    pod = restricted_pod(container, mounts, math.ceil(config.drain_seconds) + _GRACE_BEYOND_DRAIN_SECONDS)
    labels = run.labels(component)
    deployment = rollout | {
        "revisionHistoryLimit": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    return [
        run.child("v1", "ConfigMap", component, config_name)
        | {"immutable": True, "data": {"run.json": text}},
        run.child("apps/v1", "Deployment", component) | {"spec": deployment},
    ]
