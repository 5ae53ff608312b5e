"""An installed Markova does the main job outside the checkout, with no extras and nothing writable."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXTRAS = ("arviz_stats", "dask", "gymnasium", "jieba", "pandas", "pypinyin", "sklearn", "soundfile", "torch")


def call(*arguments, **options):
    done = subprocess.run(arguments, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory, absent):
    if not os.environ.get("CI"):
        pytest.skip("this downloads a fresh environment; set CI=true to run it")
    if os.name != "posix" or (os.geteuid() == 0 and not shutil.which("setpriv")):
        absent("nothing here can make a folder read-only")
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_does_the_main_job(environment, source, tmp_path):
    pip = sys.executable, "-m", "pip", "--quiet", "--python", environment / "bin/python"
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    call(*pip, "uninstall", "--yes", "markova")
    call(*pip, "install", "--no-compile", next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"))
    (home := tmp_path / "home").mkdir()
    (tmp_path / "days.csv").write_text("weather\n" + "sun\nsun\nrain\n" * 20 + "sun\n")
    # Root writes anywhere until it gives that right up.
    plain = (
        ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    )
    command, options = (
        [*plain, environment / "bin/markova"],
        {"cwd": tmp_path, "env": {"HOME": home, "PATH": os.defpath}},
    )
    call("chmod", "-R", "a-w", environment, home)
    try:
        assert subprocess.run([*plain, "touch", home / "file"], capture_output=True, check=False).returncode
        found = json.loads(call(*command, "fit", "days.csv", "--report", "days.html", "--json", **options))
        lacking = subprocess.run(
            [*command, "segment", "days.csv"], capture_output=True, text=True, check=False, **options
        )
    finally:
        call("chmod", "-R", "u+w", environment, home)
    assert found["stationary"] == pytest.approx([1 / 3, 2 / 3])
    assert "<svg" in (tmp_path / "days.html").read_text("utf-8")
    assert (lacking.returncode, 'pip install ".[text]"' in lacking.stderr) == (2, True)


def test_the_package_imports_nothing_until_it_is_used():
    script = "import sys, markova.cli.main as cli; cli.main(['--help']); print(*sys.modules)"
    assert not {"matplotlib", "numba", "numpy", "polars"} & set(call(sys.executable, "-c", script).split())


def test_extras_are_imported_only_when_used():
    script = """
import sys, markova as mk
for name in set(mk.__all__) - {"SequenceClassifier"}:
    thing = getattr(mk, name)
    [getattr(thing, inner) for inner in getattr(thing, "__all__", [])]
print(*sys.modules)
"""
    assert not set(EXTRAS) & set(call(sys.executable, "-c", script).split())
