"""Each commit's version upgrades the one before, however the source was copied and installed."""

import re
import shutil
import sys
import tarfile
import zipfile

import pytest
from packaging.version import Version

from tests.helpers import ROOT
from tests.installing import commit, git, run, snapshot

pytestmark = pytest.mark.slow

UNKNOWN = "0.2+unknown"
NOON, EVENING = "2027-03-04T12:00:00+00:00", "2027-03-04T18:30:15+02:00"
ASK = "import speechkit; print(speechkit.__version__, speechkit.__file__)"
RELEASE_0_1 = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "speechkit-endpoint"
version = "0.1.0"
[tool.hatch.build.targets.wheel]
packages = ["speechkit"]
"""


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A repository with a release 0.1.0, and then three commits, the last two in one second."""
    folder = tmp_path_factory.mktemp("history")
    (folder / "speechkit").mkdir()
    (folder / "speechkit/__init__.py").write_text('__version__ = "0.1.0"')
    (folder / "pyproject.toml").write_text(RELEASE_0_1)
    commit(folder, NOON)
    snapshot(folder)
    for number, time in enumerate((NOON, EVENING, EVENING)):
        (folder / "speechkit/number.txt").write_text(str(number))
        commit(folder, time)
    git(folder, "tag", "v9.0", "HEAD~")  # Some copies would lack it, so it must not count.
    return folder


@pytest.fixture
def clone(history, tmp_path):
    git(tmp_path, "clone", history, "clone")
    return tmp_path / "clone"


def newest(history, ancestors):
    return f"0.2.20270304163015.{ancestors}+g{git(history, 'rev-parse', 'HEAD')[:7]}"


def reported(folder, python=sys.executable):
    """The version that the package in this folder reports."""
    version, file = run(python, "-c", ASK, cwd=folder).split()
    assert file.startswith(str(folder))
    return version


def build(source, target="wheel"):
    run(sys.executable, "-m", "hatchling", "build", "--target", target, cwd=source)
    (built,) = (source / "dist").glob("*.whl" if target == "wheel" else "*.tar.gz")
    return built


def version_of(wheel):
    """The version in a wheel's name, which its code must have too."""
    with zipfile.ZipFile(wheel) as files:
        code = files.read("speechkit/core/version.py").decode()
    version = wheel.name.split("-")[1]
    assert f'STAMP = "{version}"' in code
    return version


def environment(folder):
    """The Python of a new environment, which borrows the tests' libraries, and so pip too."""
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd=ROOT)
    (packages,) = folder.glob("lib/*/site-packages")
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    (packages / "~libraries.pth").write_text("\n".join(libraries))
    return folder / "bin/python"


def pip(python, *arguments):
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
    run(python, "-m", "pip", *arguments, *offline, cwd=python.parent)


@pytest.mark.parametrize("way", ["git", "wheels"])
def test_pip_upgrades_from_each_commit_to_the_next(way, history, tmp_path):
    python = environment(tmp_path / "venv")
    versions, numbers = [], []
    for revision in git(history, "rev-list", "--reverse", "HEAD").split():
        wanted = [f"speechkit-endpoint @ git+{history.as_uri()}@{revision}"]
        if way == "wheels":  # Among all the wheels so far, pip takes the greatest version.
            pip(python, "wheel", *wanted, "--wheel-dir", tmp_path / "wheels")
            wanted = ["speechkit-endpoint", "--find-links", tmp_path / "wheels"]
        # The borrowed libraries include a speechkit, which the first install must not count.
        mode = "--upgrade" if versions else "--ignore-installed"
        pip(python, "install", mode, "--no-compile", *wanted)
        (installed,) = tmp_path.glob("venv/lib/*/site-packages/speechkit_endpoint-*.dist-info")
        versions.append(installed.stem.split("-")[1])
        numbers += [file.read_text() for file in installed.parent.glob("speechkit/number.txt")]
    assert numbers == ["0", "1", "2"]
    assert versions == sorted(set(versions), key=Version)
    assert (versions[0], versions[-1]) == ("0.1.0", newest(history, 3))
    assert reported(tmp_path, python) == versions[-1]


def test_a_shallow_clone_upgrades_an_older_full_clone(history, clone, tmp_path):
    git(tmp_path, "clone", "--depth", "1", history.as_uri(), "shallow")
    git(clone, "checkout", "HEAD~2")
    older, shallow = (version_of(build(folder)) for folder in (clone, tmp_path / "shallow"))
    assert Version(older) < Version(shallow) and shallow == newest(history, 0)


def test_an_archive_and_an_sdist_keep_their_versions_inside_a_repository(history, clone, tmp_path):
    (other := tmp_path / "other").mkdir()
    git(clone, "archive", "--prefix", "archive/", "--output", tmp_path / "a.tar", "HEAD")
    for packed in (tmp_path / "a.tar", build(clone, "sdist")):
        with tarfile.open(packed) as files:
            files.extractall(other, filter="data")
    commit(other, NOON)
    assert version_of(build(other / "archive")) == newest(history, 0)
    assert version_of(build(*other.glob("speechkit_endpoint-*"))) == newest(history, 3)


@pytest.mark.parametrize("is_in_a_repository", [False, True])
def test_a_plain_copy_builds_and_says_that_its_version_is_unknown(is_in_a_repository, tmp_path):
    snapshot(tmp_path / "copy")
    if is_in_a_repository:
        commit(tmp_path, NOON)
    assert version_of(build(tmp_path / "copy")) == UNKNOWN


def test_the_package_s_folder_alone_says_that_its_version_is_unknown(clone, tmp_path):
    shutil.move(clone / "speechkit", tmp_path)
    assert reported(tmp_path) == UNKNOWN


def test_an_editable_install_follows_its_checkout_and_stamps_the_bundle(history, clone, tmp_path):
    git(clone, "checkout", "HEAD~2")
    pip(python := environment(tmp_path / "venv"), "install", "--editable", clone)
    git(clone, "checkout", "-")
    command = python.with_name("speechkit")
    assert run(command, "--version", cwd=tmp_path).split() == ["speechkit", newest(history, 3)]

    (clone / "README.md").write_text("Edited")
    run(command, "deploy", "--to", "model", cwd=tmp_path)
    commit(tmp_path / "model", NOON)  # A model's repository has commits of its own.
    assert reported(tmp_path / "model") == newest(history, 3) + ".dirty"


def test_importing_a_checkout_runs_no_git_until_it_is_asked(history, clone):
    code = "import sys, speechkit; print('versioningit' in sys.modules, speechkit.__version__)"
    assert run(sys.executable, "-c", code, cwd=clone).split() == ["False", newest(history, 3)]


@pytest.mark.parametrize("has_git", [True, False])
def test_the_dockerfile_builds_the_commit_s_wheel(has_git, history, clone, tmp_path):
    if not has_git:
        git(clone, "archive", "--output", tmp_path / "a.tar", "HEAD")
        shutil.rmtree(clone)
        shutil.unpack_archive(tmp_path / "a.tar", clone, filter="data")
    context = tmp_path / "context"
    for name in re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text()):
        if (clone / name).exists():
            (context / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(clone / name, context / name)
    step = re.search(r"(?s)\nRUN (.*?)\n\n", (ROOT / "Dockerfile").read_text())[1]
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # pip reads 0 as the flag.
    command = step.replace("/wheel", str(tmp_path)).replace("pip ", f"{sys.executable} -m pip ")
    run("sh", "-c", command, cwd=context, **offline)
    assert version_of(*tmp_path.glob("*.whl")) == newest(history, 3 if has_git else 0)
