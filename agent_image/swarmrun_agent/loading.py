"""Finds the functions that a manifest names."""

import inspect
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from swarmrun_agent.failures import RunFailed


def load_function(name: str, folders: list[str], *parameters: str) -> Callable[..., Any]:
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    try:
        function: Callable[..., Any] = pkgutil.resolve_name(name)
        inspect.signature(function).bind(*parameters)
    except (Exception, SystemExit) as error:
        wanted = f"a function of ({', '.join(parameters)})"
        message = f"cannot load {name} as {wanted}: {type(error).__name__}: {error}"
        raise RunFailed("InvalidManifest", message) from None
    return function
