"""Finds the code that a manifest names."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from swarmrun_agent.failures import RunFailed


def implementations(package: str, names: Iterable[str], base: type) -> dict[str, Any]:
    """For each name, the subclass of `base` that the package's module of that name defines."""
    return {
        name: each
        for name in names
        for _, each in inspect.getmembers(import_module(f"{package}.{name}"), inspect.isclass)
        if issubclass(each, base) and each.__module__ == f"{package}.{name}"
    }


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
