"""Namespaces in which nothing can phone home, and from which no process escapes the count."""

import os
import re
import subprocess
import sys

_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
_WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def is_isolated() -> bool:
    return os.getpid() == 1


def start_again_isolated() -> None:
    """This command again, as process 1 of a network that has only loopback. It thus inherits every orphan."""
    probe = subprocess.run(["env", *_UNSHARE, *_WITH_LOOPBACK, "true"], capture_output=True, text=True)
    if probe.returncode:
        sys.exit(f"The benchmarks need Linux, with unshare, ip and user namespaces: {probe.stderr}")
    environment = {name: each for name, each in os.environ.items() if not re.search("(?i)proxy|^OTEL_", name)}
    os.execvpe("unshare", [*_UNSHARE, *_WITH_LOOPBACK, sys.executable, *sys.orig_argv[1:]], environment)
