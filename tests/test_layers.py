import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "tabpfgen"
DOWNWARD = [
    *("__main__", "cli", "commands", "files", "samplers", "impute", "related", "generator"),
    *("privacy", "core", "proposals", "evaluation", "reduce", "model", "table"),
    *("_learners", "_writing", "_progress", "_arrays"),
]


def test_imports_point_one_way():
    upward = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = DOWNWARD.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        used = re.findall(r"(?:from|import) tabpfgen\.(\w+)", path.read_text("utf-8"))
        upward += [(path.name, part) for part in used if DOWNWARD.index(part) < own]
    assert upward == []


def test_one_module_imports_tabpfn():
    imports = re.compile(r"^\s*(from|import) tabpfn\b", re.MULTILINE)
    users = [path.name for path in PACKAGE.rglob("*.py") if imports.search(path.read_text("utf-8"))]
    assert users == ["_tabpfn.py"]
