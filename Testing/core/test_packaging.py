import json
import os
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from ProstAttentionLib.model.folder import BUNDLED_MODEL, load_model

ROOT = Path(__file__).parents[2]
MODULE = ROOT / "ProstAttention"


def listed(variable):
    text = (MODULE / "CMakeLists.txt").read_text()
    return set(re.search(rf"set\({variable}(.*?)\)", text, re.DOTALL)[1].split())


def test_cmake_lists_every_file_of_the_module():
    files = (
        path for path in MODULE.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    )
    names = {path.relative_to(MODULE).as_posix() for path in files} - {"CMakeLists.txt"}
    scripts = {name for name in names if name.endswith(".py")}
    assert listed("MODULE_PYTHON_SCRIPTS") == scripts
    assert listed("MODULE_PYTHON_RESOURCES") == names - scripts
    # Slicer would load any other script in this folder as a module.
    assert [path.name for path in MODULE.glob("*.py")] == ["ProstAttention.py"]


def test_the_extension_files_agree_and_name_files_that_exist():
    cmake, description = (
        (ROOT / "CMakeLists.txt").read_text(),
        (ROOT / "ProstAttention.s4ext").read_text(),
    )
    address = json.loads((ROOT / "ProstAttention.json").read_text())["scm_url"]
    assert re.findall(r"add_subdirectory\((\w+)\)", cmake) == [MODULE.name]
    for text in (cmake, description):
        assert address in text
        assert [(ROOT / name).is_file() for name in re.findall(r"/raw/main/([\w/.]+)", text)] == [
            True
        ] * 2


def test_the_bundled_model_is_small_and_the_card_describes_this_very_one():
    assert sum(path.stat().st_size for path in BUNDLED_MODEL.iterdir()) < 25e6
    config, card = load_model().config, (ROOT / "docs/model-card.md").read_text()
    curve = config.calibration
    point = curve.measured(curve.at_false_positives(1).threshold)
    assert config.version in card
    assert f"| 1 | {point.found} of {curve.lesions} " in card
    assert curve.guided_development
    assert not config.grade_validated


def test_the_extensions_index_can_read_the_metadata_as_text():
    values = re.findall(r'set\(EXTENSION_\w+ "(.*)"\)', (ROOT / "CMakeLists.txt").read_text())
    assert len(values) == 6
    assert [value for value in values if "$" in value] == []


@pytest.mark.skipif(shutil.which("cmake") is None, reason="needs CMake")
def test_the_licence_and_the_notice_are_installed_beside_the_model(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(Host NONE)\n"
        "macro(slicerMacroBuildScriptedModule)\nendmacro()\n"
        "set(Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR modules)\n"
        f'add_subdirectory("{MODULE.as_posix()}" module)\n'
    )
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path)
    model = tmp_path / "modules" / BUNDLED_MODEL.relative_to(MODULE)
    assert {path.name for path in model.iterdir()} == {"LICENSE", "NOTICE"}
    shutil.copytree(BUNDLED_MODEL, model, dirs_exist_ok=True)
    assert load_model(model).config.version == load_model().config.version


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_works_without_torch(tmp_path, source):
    copy, target, pip = tmp_path / "copy", tmp_path / "installed", (sys.executable, "-m", "pip")
    shutil.copytree(MODULE, copy / MODULE.name)
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    offline = ("--no-deps", "--no-build-isolation", "--no-index")
    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, copy)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = ("git", "-C", copy, "-c", "user.name=Test", "-c", "user.email=test@example.org")
        for step in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
            run(*git, *step)
        requirement = f"git+{copy.as_uri()}"
    run(*pip, "install", *offline, "--target", target, requirement)
    shutil.rmtree(copy)

    (target / "torch.py").write_text("raise ModuleNotFoundError('torch')")
    path = os.pathsep.join([str(target), *site.getsitepackages()])
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}}
    command = (sys.executable, "-S", target / "bin" / "prostattention")
    assert "simulated" in run(*command, "demo", "-o", "demo", **options)
    images = ("demo/simulated_t2w.nrrd", "demo/simulated_adc.nrrd")
    assert "Lesion 1" in run(*command, "run", *images, "-o", "out", **options)
    with pytest.raises(subprocess.CalledProcessError) as refused:
        run(*command, "run", *images, "-o", "out", "--backend", "torch", **options)
    assert refused.value.returncode == 2
    assert "[torch]" in refused.value.stderr
