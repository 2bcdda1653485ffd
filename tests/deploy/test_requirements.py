"""The three places that say what to install agree with each other, and with what the source imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from huggingface_hub import SpaceCard
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import run
from tests.deploy.processes import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DEPENDENCIES = {requirement.name: requirement.specifier for requirement in map(Requirement, PROJECT["dependencies"])}


def test_requirements_txt_is_the_projects_dependencies():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == PROJECT["dependencies"]


def test_every_dependency_has_a_lower_bound():
    assert [name for name, bounds in DEPENDENCIES.items() if ">=" not in {bound.operator for bound in bounds}] == []


def test_the_dependencies_are_what_the_source_imports():
    modules = set()
    for path in (ROOT / "nano_tts").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    # Ray is an extra, and a Space brings its own `spaces`.
    modules -= {*sys.stdlib_module_names, "nano_tts", "ray", "spaces"}
    distributions = packages_distributions()
    imported = {canonicalize_name(distributions[module][0]) for module in modules}
    assert imported <= set(DEPENDENCIES)


def test_the_install_scripts_torch_is_one_that_the_project_accepts():
    assert run.TORCH_VERSION in DEPENDENCIES["torch"]


def test_the_readmes_front_matter_makes_a_space_that_can_run_the_app():
    card = SpaceCard((ROOT / "README.md").read_text(encoding="utf-8")).data
    assert card.sdk == "gradio"
    assert card.sdk_version in DEPENDENCIES["gradio"]
    assert card.python_version in SpecifierSet(PROJECT["requires-python"])
    assert (ROOT / card.app_file).is_file()
    assert len(card.short_description) <= 60  # The Hub refuses an upload with a longer one.
