"""A member of the chart's group of approvers."""

import json

from tests.cluster.driver import SYSTEM, Namespace, core_object

REVIEWER = f"system:serviceaccount:{SYSTEM}:reviewer"


def binding(role, user):
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": role},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": user}],
    }


def reviewers_command(namespace, folder, *arguments):
    """A swarmrun command that has the reviewer's own credentials."""
    system = Namespace(namespace.cluster, SYSTEM)
    system.apply(core_object("ServiceAccount", "reviewer"))
    asked = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}
    issued = system.api.request("POST", system.path("serviceaccounts", "reviewer") + "/token", asked)
    settings = namespace.cluster.kubeconfig()
    settings["users"][0]["user"] = {"token": issued["status"]["token"]}
    (folder / "config").write_text(json.dumps(settings))
    command = namespace.swarmrun_command(*arguments)
    command[len(namespace.cluster.prefix) : 0] = ["env", f"KUBECONFIG={folder}/config"]
    return command
