"""The two places where the suite can get a real cluster. Each runs commands, and builds and loads images."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BARE_CLUSTER = str(Path(__file__).with_name("bare-cluster"))


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)
    assert done.returncode == 0, (
        f"{' '.join(map(str, command))}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    )
    return done.stdout


def succeeds(*command):
    return subprocess.run(command, capture_output=True, timeout=60).returncode == 0


class Kind:
    """kind, through pytest-kind."""

    redis_image = "redis:7.2-alpine"

    @staticmethod
    def obstacle():
        if not shutil.which("docker") or not succeeds("docker", "info"):
            return "no Docker engine is running"
        missing = [tool for tool in ("kind", "kubectl", "helm") if not shutil.which(tool)]
        return f"install {', '.join(missing)}" if missing else None

    def __init__(self, request):
        # The versions that pytest-kind would download are too old for current node images.
        options = request.config.option
        options.kind_bin = options.kind_bin or shutil.which("kind")
        options.kind_kubectl_bin = options.kind_kubectl_bin or shutil.which("kubectl")
        self._kind = request.getfixturevalue("kind_cluster")
        self.prefix = ["env", f"KUBECONFIG={self._kind.kubeconfig_path.resolve()}"]

    @property
    def address(self):
        """Where pods reach a server on this machine."""
        gateways = call(
            "docker", "network", "inspect", "kind", "-f", "{{range .IPAM.Config}}{{.Gateway}} {{end}}"
        )
        return next(each for each in gateways.split() if "." in each)

    def build(self, dockerfile, name, context="."):
        image = call("docker", "build", "--quiet", "--file", dockerfile, context).split()[-1]
        tagged = f"localhost/{name}:{image.removeprefix('sha256:')[:12]}"
        call("docker", "tag", image, tagged)
        self._kind.load_docker_image(tagged)
        return tagged


class Bare:
    """Kubernetes' own binaries, in namespaces of this machine."""

    redis_image = "localhost/base:1"
    prefix = (BARE_CLUSTER, "run")
    # Where pods reach a server that was started under the prefix.
    address = "10.200.0.1"

    @staticmethod
    def obstacle():
        if os.name != "posix":
            return "it needs Linux"
        done = subprocess.run([BARE_CLUSTER, "check"], capture_output=True, text=True)
        return done.stderr.strip() if done.returncode else None

    def __init__(self, request):
        if not succeeds(BARE_CLUSTER, "is-up"):
            if not request.config.option.keep_cluster:
                request.addfinalizer(lambda: call(BARE_CLUSTER, "down"))
            call(BARE_CLUSTER, "up")
        call(BARE_CLUSTER, "load", self.redis_image)

    def build(self, dockerfile, name, context="."):
        base = f"BASE_IMAGE={self.redis_image}"
        image = call(
            BARE_CLUSTER, "build", "--quiet", "--build-arg", base, "--file", dockerfile, context
        ).split()[-1]
        # Tagged by content, so that a kept cluster notices a new build.
        tagged = f"localhost/{name}:{image[:12]}"
        call("buildah", "tag", image, tagged)
        call(BARE_CLUSTER, "load", tagged)
        return tagged
