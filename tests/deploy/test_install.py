"""The install step, the extras and the SkyPilot task, with the real tools. These download packages."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.cloud import CHECKOUT, DEPLOY

pytestmark = pytest.mark.slow

OWN_PYTHON = {"UV_PYTHON": str(Path(sys.executable).resolve()), "UV_PYTHON_DOWNLOADS": "never"}
needs_uv = pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | OWN_PYTHON, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def copy_what_an_image_is_given(source):
    for line in (CHECKOUT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            (source / line[1:]).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (CHECKOUT / line[1:]).is_dir() else shutil.copy)(CHECKOUT / line[1:], source / line[1:])


@needs_uv
def test_what_an_image_is_given_installs_in_a_clean_folder_and_knows_the_shipped_studies(tmp_path):
    source = tmp_path / "source folder"
    copy_what_an_image_is_given(source)
    run("bash", source / "deploy/install.sh", "cpu", "environment", cwd=tmp_path)
    shutil.rmtree(source)
    assert "910 runs" in run(tmp_path / "environment/bin/fewframes", "study", "table1", "--dry-run", cwd=tmp_path)


@needs_uv
@pytest.mark.parametrize(("extra", "package"), [("cuda", "jax-cuda12-plugin"), ("tpu", "libtpu")])
def test_an_extra_resolves_beside_launchpad(extra, package):
    platform = ("--python-version", "3.10", "--python-platform", "x86_64-manylinux_2_35")
    # Asked without the project's settings, so that no fault of theirs can cause the skip.
    alone = ["uv", "pip", "compile", "--no-config", "--no-deps", *platform, "-"]
    asked = subprocess.run(alone, input=package, capture_output=True, text=True, env=os.environ | OWN_PYTHON)
    if asked.returncode and "403 Forbidden" in asked.stderr:
        pytest.skip(f"the package index refuses {package}")
    pins = run("uv", "pip", "compile", "--quiet", CHECKOUT / "pyproject.toml", "--extra", extra, *platform)
    assert f"\n{package}==" in pins and "\ndm-launchpad==" in pins
    assert ("\nnvidia-cudnn-cu12==9.10.2." in pins) == (extra == "cuda")


@needs_uv
def test_the_run_script_installs_the_pins_and_needs_no_extra(tmp_path):
    copy_what_an_image_is_given(tmp_path)
    shutil.copytree(CHECKOUT / "scripts", tmp_path / "scripts")
    (tmp_path / ".tools/bin").mkdir(parents=True)
    (tmp_path / ".tools/bin/uv").symlink_to(shutil.which("uv"))
    project = (CHECKOUT / "pyproject.toml").read_text()
    project = project.replace("optional-dependencies]\n", 'optional-dependencies]\nimpossible = ["jax<0"]\n')
    assert "impossible" in project
    project = project.replace("compile-bytecode = true", "compile-bytecode = false")  # It takes minutes.

    command = ["env", "UV_PROJECT_ENVIRONMENT=.venv", tmp_path / "scripts/run", "python", "-c"]
    for version in ("1.16.0", "1.17.0"):
        (tmp_path / "pyproject.toml").write_text(re.sub('"six==.*"', f'"six=={version}"', project))
        assert run(*command, "import fewframes, six; print(six.__version__)", cwd="/") == f"{version}\n"


# Only the parser runs, in a process that can open no connection.
READ_TASK = """
import socket, sys
def refuse(*_): raise OSError("no network in this test")
socket.socket.connect = socket.socket.connect_ex = socket.getaddrinfo = refuse
import sky, yaml
with open(sys.argv[1]) as file:
    task = sky.Task.from_yaml_config(yaml.safe_load(file), env_overrides=[("BUCKET", "s3://pretend")])
(resources,) = task.resources
bucket = task.storage_mounts["/bucket"]
print(bucket.source, bucket.mode.name, resources.use_spot, resources.accelerators)
print(*(task.envs[name] for name in ("STUDY", "STACK", "DOCTOR", "MAX_HOURS")), resources.autostop_config.down)
"""


@needs_uv
def test_skypilots_own_parser_accepts_the_task(tmp_path):
    # Outside the checkout, where uv would apply this project's pins, which conflict with SkyPilot's.
    run("uv", "venv", "--quiet", "sky", cwd=tmp_path)
    run("uv", "pip", "install", "--quiet", "--python", "sky/bin/python", "skypilot>=0.14", cwd=tmp_path)
    environment = {"HOME": str(tmp_path), "PATH": "", "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"}
    command = [tmp_path / "sky/bin/python", "-c", READ_TASK, DEPLOY / "skypilot.yaml"]
    done = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines()[-2:] == ["s3://pretend MOUNT True {'L4': 1}", "quick auto yes 168 True"], (
        done.stderr
    )
