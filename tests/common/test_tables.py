import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from algebra import InputError
from instantiations.common.tables import Role, as_csv, parse_table

ITEM, LABEL = Role("item", ("taskid", "id")), Role("label")


def rows_of(text, *roles, **options):
    return [(line, list(cells)) for line, cells in parse_table(text, roles, **options).rows()]


@pytest.mark.parametrize("separator", ",;\t|")
def test_rows_keep_their_lines(separator):
    text = 'Title\n\nITEM, b \n,\n"two\nlines"," x "\nITEM,b\n1\n'.replace(",", separator)
    assert rows_of(text, ITEM) == [(5, ["two\nlines", " x "]), (8, ["1", ""])]


def test_a_declared_separator_wins():
    assert rows_of("sep=;\na,b;c\nd,e\n") == [(2, ["a,b", "c"]), (3, ["d,e", ""])]


def test_a_header_is_known_by_its_names_or_asked_for():
    text = "Title\na,b\nlabel,1\n"
    assert parse_table(text, [LABEL]).header is None and len(parse_table(text, [LABEL])) == 3
    assert parse_table(text, [LABEL], header=True).header == ["a", "b"]
    assert parse_table(text, [LABEL.choose("B")]).header == ["a", "b"]
    assert parse_table('"a" "b"\n"1" 5 6\n', header=True, separators=", ").header == ["", "a", "b"]


def test_a_role_comes_from_the_best_name_or_the_option():
    table = parse_table("ID,Task ID,x\n1,2,3\n", [ITEM])
    assert [table.column(ITEM.choose(chosen)) for chosen in (None, "id", 3)] == [["2"], ["1"], ["3"]]
    assert table.find(LABEL) is None


@pytest.mark.parametrize(
    ("text", "role", "message"),
    [
        ('item,b\n"c,d\ne,f\n', ITEM, "line 2: its quotes"),
        ("Item,item\n1,2\n", ITEM, "'Item' or 'item' could be the column `item`; choose one with --item"),
        ("a,b\n1,2\n", ITEM, "no column is named `item`.*--item"),
        ("a,b\n1,2\n", ITEM.choose("c"), "there is no column 'c'"),
        ("a,item\n1,2\n3\n", ITEM, "line 3 has too few cells"),
        ("a,item\n1,2\n3,4,5\n", ITEM, "line 3 has more cells"),
        ("a,item\n1,2\nitem,a\n", ITEM, "line 3 repeats the header"),
        ("a\nitem\nb\n", ITEM, "line 2: 'item' may be the header or a value"),
    ],
)
def test_a_fault_is_named(text, role, message):
    with pytest.raises(InputError, match=message):
        parse_table(text, [role]).column(role)


@given(st.lists(st.lists(st.text("a ,;|\"\n='", min_size=1).filter(str.strip), min_size=2, max_size=2), min_size=1))
def test_what_is_written_is_read_back_and_holds_no_formula(rows):
    text = as_csv([["item", "label"], *rows])
    assert [cells for _, cells in rows_of(text, ITEM, LABEL)] == rows
    assert not any(cell.lstrip().startswith("=") for cells in csv.reader(io.StringIO(text)) for cell in cells)


def test_only_formulas_are_marked_as_text():
    assert as_csv([["=1+1", "@a", "-e5", "+1+1", " =a"]]) == "'=1+1,'@a,'-e5,'+1+1,' =a\n"
    assert as_csv([[-1, "+.5e3", "-", "a=b"]]) == "-1,+.5e3,-,a=b\n"
