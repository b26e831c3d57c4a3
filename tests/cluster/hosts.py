"""The two places where the suite can get a real cluster. Each runs commands, and builds and loads images."""

import os
import platform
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

    redis_image = "redis:7.2.16-alpine"
    is_emulated = False

    @staticmethod
    def obstacle():
        if not shutil.which("docker") or not succeeds("docker", "info"):
            return "no Docker engine is running"
        missing = [tool for tool in ("kind", "kubectl", "helm") if not shutil.which(tool)]
        return f"install {', '.join(missing)}" if missing else None

    def __init__(self):
        from pytest_kind import KindCluster

        # The versions that pytest-kind would download are too old for current node images.
        kind, kubectl = (Path(shutil.which(tool)) for tool in ("kind", "kubectl"))
        self._kind = KindCluster("pytest-kind", kind_path=kind, kubectl_path=kubectl)
        self.prefix = ["env", f"KUBECONFIG={self._kind.kubeconfig_path.resolve()}"]

    def is_up(self):
        return self._kind.name in call("kind", "get", "clusters").split()

    def up(self):
        self._kind.create()

    def down(self):
        self._kind.delete()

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
        return tagged

    def load(self, image):
        if image != self.redis_image:  # The node pulls that itself.
            self._kind.load_docker_image(image)


class Bare:
    """Kubernetes' own binaries, in namespaces of this machine."""

    redis_image = "localhost/base:1"
    prefix = (BARE_CLUSTER, "run")
    is_emulated = platform.machine() != "x86_64"
    # Where pods reach a server that was started under the prefix.
    address = "10.200.0.1"

    @staticmethod
    def obstacle():
        if os.name != "posix":
            return "it needs Linux"
        done = subprocess.run([BARE_CLUSTER, "check"], capture_output=True, text=True)
        return done.stderr.strip() if done.returncode else None

    def is_up(self):
        return succeeds(BARE_CLUSTER, "is-up")

    def up(self):
        call(BARE_CLUSTER, "up")

    def down(self):
        call(BARE_CLUSTER, "down")

    def build(self, dockerfile, name, context="."):
        base = f"BASE_IMAGE={self.redis_image}"
        image = call(
            BARE_CLUSTER, "build", "--quiet", "--build-arg", base, "--file", dockerfile, context
        ).split()[-1]
        # Tagged by content, so that a kept cluster notices a new build.
        tagged = f"localhost/{name}:{image[:12]}"
        call("buildah", "tag", image, tagged)
        return tagged

    def load(self, image):
        call(BARE_CLUSTER, "load", image)


class NoHost(Exception):
    pass


def choose_host():
    obstacles = []
    for name, host in (("kind", Kind), ("bare-cluster", Bare)):
        if not (obstacle := host.obstacle()):
            return host()
        obstacles.append(f"{name}: {obstacle}")
    raise NoHost(f"this machine cannot host a cluster ({'; '.join(obstacles)})")
