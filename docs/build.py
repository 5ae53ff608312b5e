"""Build the manual as a site in build/site, with the references that come from the docstrings."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import markova
from markova.cli.main import application

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "build" / "pages"


def build():
    """All pages are gathered in one folder first, so their links lose the way between folders."""
    shutil.rmtree(PAGES, ignore_errors=True)
    shutil.copytree(ROOT / "docs", PAGES, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    shutil.copytree(ROOT / "examples", PAGES / "examples", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("README.md", "README.zh.md", "CHANGELOG.md", "LICENSE"):
        shutil.copy(ROOT / name, PAGES / name.replace("README.md", "index.md"))
    for page in PAGES.glob("*.md"):
        text = page.read_text("utf-8").replace("](../", "](").replace("](docs/", "](")
        page.write_text(text.replace("](README.md", "](index.md"), "utf-8")
    commands = application().generate_docs(heading_level=2)
    (PAGES / "commands.md").write_text(f"# Command reference\n\n{commands}", "utf-8")
    (PAGES / "api.md").write_text(f"# API reference\n\n{_members(markova, 'mk')}", "utf-8")
    subprocess.run([sys.executable, "-m", "zensical", "build", "--clean", "--strict"], cwd=ROOT, check=True)


def _members(module, title):
    members = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    own = [
        f"::: {each.__module__}.{each.__qualname__}\n\n"
        for each in members.values()
        if hasattr(each, "__qualname__")
    ]
    nested = [
        _members(each, f"{title}.{name}") for name, each in members.items() if isinstance(each, ModuleType)
    ]
    return "".join([f"## {title}\n\n", *own, *nested])


if __name__ == "__main__":
    build()
