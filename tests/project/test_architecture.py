"""Structural rules that import-linter's contracts in pyproject.toml do not cover."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

from tests.helpers import ROOT

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for path in (ROOT / "analogbss").rglob("*.py")
}


def find_imported_modules(tree):
    """Return every module that `tree` imports, lazy and function-level imports included."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            submodules = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {name if name in MODULES else node.module for name in submodules}
    return names


def find_users(identifiers):
    """Return the modules in which any of `identifiers` is a name or an attribute."""
    return {
        module
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if getattr(node, "id", None) in identifiers or getattr(node, "attr", None) in identifiers
    }


def test_import_graph_is_acyclic():
    graph = {name: find_imported_modules(tree) & MODULES.keys() for name, tree in MODULES.items()}
    assert "analogbss.api.size" in graph["analogbss"]
    # Raises CycleError, which lists the cycle.
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()


def test_no_module_is_imported_by_name():
    assert not find_users({"import_module", "__import__", "TYPE_CHECKING"})


def test_threads_come_from_one_pool():
    assert find_users({"ThreadPoolExecutor"}) == {"analogbss.common.workers"}


def test_class_names_are_unique():
    counts = Counter(
        node.name.lstrip("_")
        for tree in MODULES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
    )
    assert not [name for name, count in counts.items() if count > 1]


def test_tests_import_no_benchmark():
    for path in (ROOT / "tests").rglob("*.py"):
        imported_names = find_imported_modules(ast.parse(path.read_text()))
        assert not [name for name in imported_names if name.startswith("benchmarks")], path
