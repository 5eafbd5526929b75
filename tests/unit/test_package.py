"""The package's exports, and the rule that only `cli` prints."""

import ast
import inspect
import pickle
from pathlib import Path

import pytest

import vqa_rmu

PACKAGE_DIRECTORY = Path(vqa_rmu.__file__).parent


@pytest.mark.parametrize("name", vqa_rmu.__all__)
def test_public_name_resolves(name):
    assert callable(getattr(vqa_rmu, name))


def test_features_is_an_ordinary_function():
    assert inspect.isfunction(vqa_rmu.features)
    assert pickle.loads(pickle.dumps(vqa_rmu.features)) is vqa_rmu.features
    assert "features" in dir(vqa_rmu)


def test_no_module_shadows_a_public_name():
    module_names = {
        path.parent.name if path.stem == "__init__" else path.stem
        for pattern in ("*.py", "*/__init__.py")
        for path in PACKAGE_DIRECTORY.glob(pattern)
    }
    assert module_names & set(vqa_rmu.__all__) == set()


def test_only_the_cli_prints():
    locations = [
        f"{path}:{node.lineno}"
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if not path.is_relative_to(PACKAGE_DIRECTORY / "cli")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Name) and node.id == "print"
    ]
    assert locations == []
