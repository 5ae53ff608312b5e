"""MkDocs hooks: the pages that stand outside docs/, and the references that come from the docstrings."""

from pathlib import Path
from types import ModuleType

from mkdocs.structure.files import File

import markova
from markova.cli.main import application

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    outside = [
        "README.zh.md",
        "CHANGELOG.md",
        "LICENSE",
        *(f"examples/{path.name}" for path in ROOT.glob("examples/*.py")),
    ]
    pages = {name: (ROOT / name).read_text("utf-8") for name in outside}
    pages["index.md"] = (ROOT / "README.md").read_text("utf-8")
    pages["api.md"] = "# API reference\n\n" + _members(markova, "mk")
    pages["commands.md"] = "# Command reference\n\n" + application().generate_docs(heading_level=2)
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown, **_):
    """On the site, all pages stand in one folder."""
    return markdown.replace("](../", "](").replace("](docs/", "](").replace("](README.md", "](index.md")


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
