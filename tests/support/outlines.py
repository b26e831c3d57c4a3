"""What Python's own parser says of a file, and the same from a result of `map`."""

import ast


def by_ast(text):
    symbols, imports = [], []

    def visit(node, scope):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            scope = [*scope, node.name]
            symbols.append((".".join(scope), isinstance(node, ast.ClassDef), node.lineno))
        elif isinstance(node, ast.Import):
            imports.extend((each.name, [], node.lineno) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            imports.append(
                ("." * node.level + (node.module or ""), [each.name for each in node.names], node.lineno)
            )
        for child in ast.iter_child_nodes(node):
            visit(child, scope)

    visit(ast.parse(text), [])
    return sorted(symbols), sorted(imports)


def by_map(result):
    symbols = [(each["symbol"], each["kind"] == "class", each["line"]) for each in result["symbols"]]
    return sorted(symbols), sorted(
        (each["module"], each["names"], each["line"]) for each in result["imports"]
    )


def gaps_by_coverage(report):
    """For each function with a gap, by file and name: its missing lines and branches."""
    return {
        (path, name): (function["missing_lines"], sorted(function["missing_branches"]))
        for path, file in report["files"].items()
        for name, function in file["functions"].items()
        if name and (function["missing_lines"] or function["missing_branches"])
    }


def gaps_by_worker(results):
    found = {}
    for gap in (gap for result in results for gap in result["gaps"]):
        lines, branches = found.get(key := (gap["file"], gap["symbol"]), ([], []))
        found[key] = sorted(lines + gap["lines"]), sorted(branches + gap["branches"])
    return found
