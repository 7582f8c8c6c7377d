import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import InputError
from instantiations.common.sheets import as_csv, column_of, read_rows, separator_of


def rows_of(text):
    return read_rows(text, separator_of(text, lambda rows: sum(len(cells) > 1 for cells in rows)))


@pytest.mark.parametrize("separator", ",;\t|")
def test_rows_keep_their_lines(separator):
    text = 'Title\n\na, b \n,\n"two\nlines"," x "\n1,2\n'.replace(",", separator)
    assert rows_of(text) == [(1, ["Title"]), (3, ["a", "b"]), (5, ["two\nlines", " x "]), (7, ["1", "2"])]


def test_a_declared_separator_wins():
    assert rows_of("sep=;\na,b;c\nd,e\n") == [(2, ["a,b", "c"]), (3, ["d,e"])]


def test_an_open_quote_is_named_by_its_line():
    with pytest.raises(InputError, match="line 2: its quotes"):
        rows_of('a,b\n"c,d\ne,f\n')


def test_columns_are_found_by_the_best_name():
    assert column_of((1, ["ID", "Task ID", "x"]), "item", "taskid", "id") == 1
    assert column_of((1, ["x"]), "item", "id") is None
    with pytest.raises(InputError, match="line 4: 'Item' or 'item' could hold the items"):
        column_of((4, ["Item", "item"]), "item")


@given(st.lists(st.lists(st.text('a ,;"\n=', min_size=1).filter(str.strip), min_size=2, max_size=3), min_size=1))
def test_what_is_written_is_read_back(rows):
    assert list(csv.reader(io.StringIO(as_csv(rows, exact=True)))) == rows
    assert [cells for _, cells in read_rows(as_csv(rows, exact=True), ",")] == rows


def test_only_formulas_are_marked_as_text():
    assert as_csv([["=1+1", "@a", "-e5", "+1+1", " =a"]]) == "'=1+1,'@a,'-e5,'+1+1,' =a\n"
    assert as_csv([[-1, "+.5e3", "-", "a=b"]]) == "-1,+.5e3,-,a=b\n"
