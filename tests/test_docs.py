"""The manual's code runs, a page at a time."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text("\n".join(blocks(page)), "utf-8")
    assert "mk" in runpy.run_path(str(script))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([\w./-]+\.\w+)[)#]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["demo", str(tmp_path)])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(ROOT / "examples" / "seattle_weather.py"))
    assert str(tmp_path / "weather.html") in capsys.readouterr().out
    assert "drizzle" in (tmp_path / "weather.html").read_text("utf-8")


def test_the_site_builds_with_its_references(heavy):
    heavy("zensical")
    subprocess.run([sys.executable, ROOT / "docs" / "build.py"], check=True)
    assert "hitting_probability" in (ROOT / "build/site/api.html").read_text("utf-8")
    assert "--date-format" in (ROOT / "build/site/commands.html").read_text("utf-8")
    assert {page.name for page in ROOT.glob("docs/*.md")} <= set(
        (ROOT / "mkdocs.yml").read_text("utf-8").split()
    )
