"""Prints real documents that every machine has, as JSON Lines: the standard library's module docstrings."""

import ast
import json
import sysconfig
from pathlib import Path

LIBRARY = Path(sysconfig.get_path("stdlib"))
SKIPPED = {"site-packages", "dist-packages", "test", "tests", "idlelib", "lib2to3", "encodings", "turtledemo"}

for path in sorted(LIBRARY.rglob("*.py")):
    parts = path.relative_to(LIBRARY).with_suffix("").parts
    if SKIPPED.isdisjoint(parts) and len(text := ast.get_docstring(ast.parse(path.read_bytes())) or "") > 60:
        print(json.dumps({"module": ".".join(parts).removesuffix(".__init__"), "text": text}))
