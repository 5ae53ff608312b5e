import numpy as np
import pytest

import markova as mk


def funnel(x):
    spread = np.exp(-x.v)
    slope = (-x.v / 9 + 0.5 * spread * x.z @ x.z - 3, -spread * x.z)
    return -(x.v**2) / 18 - 0.5 * spread * x.z @ x.z - 3 * x.v, slope


def test_a_good_run_says_so(tmp_path):
    draws = mk.mcmc.sample(lambda x: (-x * x / 2, -x), 0, gradient=True, warmup=200, seed=0)
    mk.report(draws, tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text("utf-8")
    assert "Converged: the chains agree" in text
    assert "Red marks" not in text


def test_divergences_are_marked_in_the_traces_and_the_pairs():
    method = mk.mcmc.HMC(steps=8, acceptance=0.5)
    initial = {"v": 0, "z": np.zeros(6)}
    draws = mk.mcmc.sample(funnel, initial, gradient=True, method=method, warmup=30, draws=300, seed=0)
    assert draws.divergences > 0
    plots = mk.plots(draws)
    assert list(plots) == ["traces", "ranks", "pairs"]
    assert len(plots["traces"].axes) == 6
    assert len(plots["pairs"].axes[1].lines[-1].get_xdata()) == draws.divergences


def test_chains_that_never_move_still_get_their_page(tmp_path):
    draws = mk.mcmc.sample(None, [1.0, 2.0], method=mk.mcmc.Gibbs(lambda x, rng: x), warmup=0, draws=20)
    mk.report(draws, tmp_path / "page.html")
    assert "Not converged: the chains stand still." in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(mk.InputError, match="takes no data"):
        mk.report(draws, tmp_path / "page.html", data=[1])
