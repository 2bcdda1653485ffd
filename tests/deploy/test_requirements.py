"""The places that say what to install agree with each other, and with what the source imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions, requires

import pytest
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import run
from tests.deploy.processes import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DEPENDENCIES = {requirement.name: requirement.specifier for requirement in map(Requirement, PROJECT["dependencies"])}


def requirements(name):
    return [Requirement(line) for line in (ROOT / name).read_text().splitlines() if not line.startswith("#")]


def torch_range(system):
    lines = [each for each in requirements(run.LOCK) if each.name == "torch"]
    holding = [each for each in lines if not each.marker or each.marker.evaluate({"sys_platform": system})]
    return SpecifierSet(",".join(str(each.specifier) for each in holding))


def pins(names, python, system="linux"):
    """The version of each package but PyTorch that these files give on one kind of machine."""
    machine = {"python_version": python, "python_full_version": f"{python}.0", "sys_platform": system}
    versions = {}
    for requirement in (each for name in names for each in requirements(name) if each.name != "torch"):
        [pin] = requirement.specifier
        assert (pin.operator, requirement.url) == ("==", None)
        if not requirement.marker or requirement.marker.evaluate(machine):
            assert versions.setdefault(requirement.name, pin.version) == pin.version
    return versions


@pytest.mark.parametrize("system", ["linux", "darwin", "win32"])
@pytest.mark.parametrize("python", run.PYTHONS)
def test_the_lock_gives_every_dependency_one_version_that_the_project_accepts(python, system):
    extras = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
    for names, wanted in [([run.LOCK], PROJECT["dependencies"]), ([run.LOCK, run.TEST_CONSTRAINTS], extras)]:
        versions = pins(names, python, system)
        for each in map(Requirement, wanted):
            if each.name != "torch":
                assert each.name in versions, f"{each.name} is not locked. Run .ci/lock."
                assert versions[each.name] in each.specifier, f"{each} is locked otherwise. Run .ci/lock."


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
        modules |= set(re.findall(r'find_spec\("(\w+)"\)', path.read_text(encoding="utf-8")))
    # Ray is an extra, a Space brings its own `spaces`, and the player's benchmark borrows the tests' Playwright.
    modules -= {*sys.stdlib_module_names, "nano_tts", "playwright", "ray", "spaces"}
    distributions = packages_distributions()
    imported = {canonicalize_name(distributions[module][0]) for module in modules}
    # Gradio starts Uvicorn for us, which has no WebSockets without the other.
    assert imported | {"uvicorn", "websockets"} == set(DEPENDENCIES)


def test_the_install_scripts_torch_is_one_that_the_project_and_the_lock_accept():
    assert f"\n{run.TORCH_RANGE}\n" in (ROOT / run.LOCK).read_text()
    for build, *_ in run.CUDA_BUILDS:
        assert build in DEPENDENCIES["torch"] & torch_range(sys.platform)


def test_on_windows_alone_the_lock_keeps_from_the_torch_whose_paths_are_too_long():
    assert ["2.13.0" in torch_range(system) for system in ("linux", "darwin", "win32")] == [True, True, False]
    assert "2.12.1" in torch_range("win32")


def test_the_readmes_front_matter_makes_a_space_that_can_run_the_app():
    card = SpaceCard((ROOT / "README.md").read_text(encoding="utf-8")).data
    assert card.sdk == "gradio"
    assert card.python_version in run.PYTHONS
    assert card.sdk_version == pins([run.LOCK], card.python_version)["gradio"]
    assert (ROOT / card.app_file).is_file()
    assert len(card.short_description) <= 60  # The Hub refuses an upload with a longer one.


def test_the_lock_allows_the_extras_of_gradio_that_a_space_installs_with_it():
    versions = pins([run.LOCK], SpaceCard((ROOT / "README.md").read_text(encoding="utf-8")).data.python_version)
    added = [
        each
        for each in map(Requirement, requires("gradio"))
        for extra in ("mcp", "oauth")
        if each.marker and each.name in versions and each.marker.evaluate({"extra": extra})
    ]
    assert added
    assert [each for each in added if versions[each.name] not in each.specifier] == []
