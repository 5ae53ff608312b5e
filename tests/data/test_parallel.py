import threading

import pytest

import markova as mk
from markova.data.parallel import map_parts


def test_results_keep_their_order_and_maps_nest():
    assert map_parts(lambda n: sum(map_parts(abs, range(n))), range(40)) == [
        n * (n - 1) // 2 for n in range(40)
    ]


def test_one_thread_means_the_callers():
    with mk.threads(1):
        assert set(map_parts(lambda _: threading.get_ident(), range(1000))) == {threading.get_ident()}
    with pytest.raises(mk.InputError, match="1 or more"), mk.threads(0):
        pass


def test_an_error_in_any_part_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_parts(lambda n: 1 / (n - 17), range(40))
