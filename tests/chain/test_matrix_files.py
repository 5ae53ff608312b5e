import numpy as np
import pydot
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova as mk


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="matrix.csv", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return mk.MarkovChain.read(tmp_path / name, **options)

    return from_text


def test_published_rating_matrix(shared):
    chain = mk.MarkovChain.read(shared / "chain" / "sp_one_year_rating_percent.csv")
    years = [106.524879, 97.223641, 87.232720, 72.327398, 55.791066, 37.274069, 22.405530]
    assert_allclose(chain.hitting_time(["D"])[:7], years, atol=1e-6)
    defaults = [0.0010477, 0.0023405, 0.0072706, 0.0331425, 0.0877772, 0.2441139, 0.5419261]
    assert_allclose(chain.power(5)[:7, 7], defaults, atol=1e-7)


def test_published_counts_have_an_empty_row(shared):
    path = shared / "chain" / "sp_2000_rating_counts.csv"
    assert mk.MarkovChain.read(path).unseen.tolist() == ["D"]
    assert mk.MarkovChain.read(path, absorbing=["D"]).stationary()[-1] == 1


@pytest.mark.parametrize(
    "text",
    [
        "from,a,b\na,0.75,0.25\nb,0.4,0.6\n",
        ",a,b\na,.75,.25\nb,.4,.6",
        "a,b\na,0.75,0.25\nb,0.4,0.6\n",
        "a,b\n0.75,0.25\n0.4,0.6\n",
        "a,0.75,0.25\nb,0.4,0.6\n",
        "From,B,A\na,0.25,0.75\nb,0.6,0.4\n",
        "Weather, 2020\n\nfrom;a;b\na;75,0;25,0\n\nb;40,0;60,0\n",
        "from,a,b\na,75%,25%\nb,40%,60%\n",
        "from,a,b\na,3,1\nb,4,6\n",
        "from,a,b,Total\na,3,1,4\nb,4,6,10\nTotal,7,7,14\n",
        "from,to,count\na,a,2\na,b,1\nb,a,4\nb,b,6\na,a,1\n",
    ],
)
def test_layouts(read, text):
    chain = read(text)
    assert chain.states.tolist() == ["a", "b"]
    assert_allclose(chain.transitions, [[0.75, 0.25], [0.4, 0.6]])


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("0.75 0.25\n0.4   0.6\n", [0, 1]),
        ("0,1\n.75,.25\n.4,.6\n", [0, 1]),
        (",2,1\n2,.75,.25\n1,.4,.6\n", [2, 1]),
        ("   x    y\nx  .75  .25\ny  .4   .6\n", ["x", "y"]),
    ],
)
def test_numbers_as_names_and_spaces_as_separators(read, text, states):
    chain = read(text, "matrix.txt")
    assert chain.states.tolist() == states
    assert_allclose(chain.transitions, [[0.75, 0.25], [0.4, 0.6]])


def test_rows_may_miss_by_their_rounding_and_no_more(read):
    text = "from,a,b,c\na,33.3,33.3,33.3\nb,50.1,50.0,-\nc,10.0,{},80.0\n"
    assert_allclose(read(text.format("10.0")).transitions[0], 1 / 3)
    with pytest.raises(mk.InputError, match=r"row of 'c' sums to 99\.7"):
        read(text.format("9.7"))


def test_a_missing_row_is_unseen(read):
    assert read("from,a,b,D\na,90,9,1\nb,10,80,10\n").unseen.tolist() == ["D"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("from,a,b\n", "not a transition matrix|no numbers"),
        ("from,a,b\na,.5,.2\nb,.5,.8\n", "transposed"),
        ("from,a,b\na,50,20\nb,50,80\n", "transposed"),
        ("from,a,b\na,50,50\nb,50,40\n", "row of 'b'.*count"),
        ("from,a,b\na,1.5,-.5\nb,0,1\n", "from 'a' to 'b' is -0.5"),
        ("from,a,b\na,NaN,1\nb,0,1\n", "line 2"),
        ("from,a,b\na,0,1\nb,x,1\n", "'x'.*line 3"),
        ("from,a,b\na,3,1\nb,4\n", "line 3"),
        ("from,a,b\na,0,1\nc,0,1\n", "different states"),
        ("from,a,b\na,0,1\na,0,1\nb,0,1\n", "second time"),
        ("day,rain\n1,dry\n2,wet\n3,dry\n4,dry\n", "use fit"),
    ],
)
def test_bad_files(read, text, message):
    with pytest.raises(mk.InputError, match=message):
        read(text)


@pytest.mark.parametrize("name", ["m.csv", "m.tsv.gz", "m.xlsx", "m.parquet"])
@pytest.mark.parametrize("states", [[5, 0, 1], ["=1+1", "007", 'from,"项目"'], ["from", "to", "Total"]])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_writing_and_reading_again(tmp_path, name, states, form):
    matrix = [[1 / 3, 2 / 3, 1e-30], [0, 0, 1], [0.1, 0.2, 0.7]]
    mk.MarkovChain(form(matrix), states).write(tmp_path / name)
    chain = mk.MarkovChain.read(tmp_path / name)
    assert chain.states.tolist() == states
    assert_allclose(chain.transitions, matrix, rtol=1e-15)


def test_read_and_load_point_to_each_other(tmp_path):
    chain = mk.MarkovChain([[1]])
    chain.save(tmp_path / "saved")
    chain.write(tmp_path / "table.csv")
    with pytest.raises(mk.InputError, match=r"mk\.load"):
        mk.MarkovChain.read(tmp_path / "saved")
    with pytest.raises(mk.InputError, match="read"):
        mk.load(tmp_path / "table.csv")


@pytest.mark.filterwarnings("ignore::pyparsing.PyparsingDeprecationWarning")  # in pydot
def test_graphs():
    chain = mk.MarkovChain([[0, 1], [0.25, 0.75]], ['a"]; x -> y [label="', "b\\"])
    (graph,) = pydot.graph_from_dot_data(chain.to_dot())
    assert (len(graph.get_nodes()), len(graph.get_edges())) == (2, 3)
    network = chain.to_networkx()
    assert_array_equal(list(network), chain.states)
    assert network["b\\"]["b\\"]["weight"] == 0.75
