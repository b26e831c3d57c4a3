"""Programs that some tests need. Without one they skip, except in CI."""

import os
import shutil
from pathlib import Path

import pytest

_CURES = {
    "helm": "tests/cluster/bare-cluster install",
    **dict.fromkeys(["prometheus", "promtool"], "apt-get install prometheus"),
}


def program(name):
    if path := shutil.which(name) or shutil.which(name, path=Path.home() / ".cache/bare-cluster/bin"):
        return path
    missing = f"{name} is not installed: {_CURES[name]}"
    return pytest.fail(missing) if os.environ.get("CI") == "true" else pytest.skip(missing)
