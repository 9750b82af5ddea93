import ast
from importlib.resources import files
from pathlib import Path

import pytest

# What each part of the package must not import.
FORBIDDEN = {
    "research": {"cli"},
    "agent": {"cli", "research"},
    "ops": {"cli", "research", "agent", "market", "config"},
    "market": {"cli", "research", "agent", "ops", "runtime"},
    "runtime": {"cli", "research", "agent", "ops", "market", "config", "layout"},
}


@pytest.mark.parametrize("part", FORBIDDEN)
def test_imports_point_one_way(part):
    sources = list(Path(str(files("foxhunt_rt") / "layout.py")).with_name(part).rglob("*.py"))
    assert sources
    for source in sources:
        for node in ast.walk(ast.parse(source.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = {".".join((prefix + alias.name).split(".")[:2]) for alias in node.names}
                assert not names & {f"foxhunt_rt.{other}" for other in FORBIDDEN[part]}, source
