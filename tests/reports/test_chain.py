import shutil

import matplotlib as mpl
import numpy as np
import pytest
from scipy import sparse

import markova as mk

SHAPES = {
    "one state": ([[1]], "settles"),
    "periodic": (np.roll(np.eye(4), 1, axis=1), "cycle of 4 steps"),
    "two ends": ([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]], "2 closed classes"),
    "hardly moving": ([[1, 1e-17], [2e-17, 1]], "66.7%"),
    "large": (sparse.eye_array(5000, k=1) + sparse.coo_array(([1], ([4999], [4999]))), "2,500 steps"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_chain_has_a_page(tmp_path, shape):
    matrix, finding = SHAPES[shape]
    mk.report(mk.MarkovChain(matrix), tmp_path / "page.html")
    assert finding in (tmp_path / "page.html").read_text("utf-8")


def test_the_checks_name_labels_typed_in_two_ways(tmp_path):
    days = ["Sun", "rain", "sun", "rain", "last"]
    mk.report(mk.MarkovChain.fit(days), tmp_path / "page.html", data=days)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "differ only in case" in page
    assert "never shows what follows" in page


def test_plots_come_singly_and_leave_matplotlibs_settings_alone():
    before = dict(mpl.rcParams.copy())
    figures = mk.plots(mk.MarkovChain([[0.9, 0.1], [0.3, 0.7]]))
    assert list(figures) == ["diagram", "transitions", "stationary", "convergence"]
    assert [bar.get_width() for bar in figures["stationary"].axes[0].patches] == pytest.approx([0.75, 0.25])
    assert dict(mpl.rcParams.copy()) == before
    with pytest.raises(mk.InputError, match="not a list"):
        mk.plots([])


def test_in_a_browser_on_a_phone_and_a_desk(tmp_path, absent):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or absent("Chromium is not installed")
    odd = ["</svg><script>document.title='ran'</script>", "$x^$", "商品页面", "long" * 60, "\x00&amp;"]
    generator = np.random.default_rng(0)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        for states in (odd[:3], [*odd, *(f"页面{number}" for number in range(295))]):
            visits = generator.choice(np.array(states, object), 20_000)
            mk.report(mk.MarkovChain.fit(visits), tmp_path / "page.html", data=visits)
            for width in (375, 1200):
                page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
                page.on("request", lambda request, seen=requests: seen.append(request.url[:5]))
                page.goto((tmp_path / "page.html").as_uri())
                assert [scheme for scheme in requests if scheme != "data:"] == ["file:"]
                assert (page.title(), page.locator("script").count()) == ("Markov chain", 0)
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                assert page.locator("svg:visible").count() == 4
                assert "页面" in "".join(page.locator("svg text").all_text_contents())
                assert page.get_by_role("cell", name=odd[0], exact=True).count()
                sizes = page.locator("svg text").evaluate_all(
                    "all => all.map(t => parseFloat(t.style.fontSize) * t.ownerSVGElement.getScreenCTM().a)"
                )
                assert min(sizes) > 7
        browser.close()
