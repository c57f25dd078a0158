"""Rules about names that hold over all source."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent


def shared_class_names(root):
    homes = defaultdict(list)
    for folder in ("src", "models", "strategies", "verify"):
        for path in (root / folder).rglob("*.py"):
            if path.resolve().is_relative_to((root / folder).resolve()):  # src links to the rest
                for one in ast.walk(ast.parse(path.read_bytes())):
                    if isinstance(one, ast.ClassDef) and not one.name.startswith("_"):
                        homes[one.name].append(str(path.relative_to(root)))
    return {name: sorted(paths) for name, paths in homes.items() if len(paths) > 1}


def test_no_two_public_classes_share_a_name():
    assert shared_class_names(ROOT) == {}


def test_a_shared_class_name_is_seen(tmp_path):
    for folder in ("models", "verify"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.py").write_text("class Plan: ...\nclass _Step: ...\n")
    assert shared_class_names(tmp_path) == {"Plan": ["models/a.py", "verify/a.py"]}
