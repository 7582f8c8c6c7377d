import pytest

from algebra import DoubtWarning, InputError
from instantiations.regular import (
    DFA,
    automaton,
    fit,
    read_dfa,
    read_examples,
    read_words,
    sufficient_examples,
    task,
    write_examples,
)

SAME_WORDS = {
    "abbadingo": "3 2\n1 0\n0 2 0 1\n1 3 0 0 1 \n",
    "abbadingo with tabs": "3\t2\r\n1\t0\r\n\r\n0\t2\t0\t1\r\n1\t3\t0\t0\t1\r\n",
    "stamina": "+\n- 0 1\n+ 0 0 1",
    "csv": ",1\n01,0\n001,1\n",
    "tsv": "\tTRUE\n01\tfalse\n001\tTrue\n",
    "tsv of digits": "\t1\n01\t0\n001\t1\n",
    "header": "\ufeffword,label\n,1\n01,0\n001,1\n",
    "other names": "Wort;Klasse\n;1\n01;0\n001;1\n",
    "title, empty rows, swapped": "My words\n\nLabel,Word\n1,\n,\n0,01\n1,001\n",
    "title and no header": "# From the lab\nMy words,\n,\n,1\n01,0\n001,1\n",
    "pandas' header": "0,1\n,True\n01,False\n001,True\n",
    "pandas' index and header": ",0,1\n0,,1\n1,01,0\n2,001,1\n",
    "R's table": '"word" "label"\n"1" "" TRUE\n"2" "01" FALSE\n"3" "001" TRUE\n',
    "decimal commas": ";1,0\n01;0,0\n001;1,00E+00\n",
    "empty columns": ",,,1,\n,01,,0,\n,001,,1,\n",
    "joined files": "\ufeffword,label\n,1\n\ufeffword,label\n01,0\n001,1\n",
    "spaces and no header": '"" true\n01 false\n001 true\n',
    "declared separator": "sep=;\n;1\n01;0\n001;1\n",
    "spaces after commas": 'label, word\n1, ""\n0, 01\n1, "001"\n',
    "spaces for commas": 'word label\n""  1\n01  0\n001 1\n',
    "rival names": "text,word,class,label\nx,,0,1\ny,01,1,0\nz,001,0,1\n",
    "more columns": 'id,string,accepted,note\n7,"",true,\n8,01,false,"a, b"\n9,001,true,\n',
    "examples": '{"term": "accept[x]", "objects": [""]}\n{"term": "not[accept[x]]", "objects": [["0", "1"]]}\n'
    '{"objects": ["001"], "term": "accept[w]"}\n',
}


@pytest.fixture
def written(tmp_path):
    def write(text, name="words.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.filterwarnings("ignore:.*is skipped as a title")
@pytest.mark.parametrize("name", SAME_WORDS)
def test_each_format_is_recognised(name, written):
    path = written(SAME_WORDS[name])
    assert read_words(path) == (["", "01", "001"], [True, False, True])
    assert automaton(task().fit(read_examples(path))).accepts(["", "01", "001"]).tolist() == [True, False, True]


@pytest.mark.parametrize("text", ["2 2\n-1 0\n-1 2 a b\n", "?\n? a b\n", '""\nab\n', 'word\n""\nab\n', ",?\nab,NA\n"])
def test_words_need_no_labels_until_learning(text, written):
    assert read_words(written(text)) == (["", "ab"], [None, None])
    with pytest.raises(InputError, match="none of its 2 words has a label"):
        read_examples(written(text))


def test_symbols_and_long_words_stay_whole(written):
    assert read_words(written('+ 10 a"b a|b <C-v>\n'))[0] == [("10", 'a"b', "a|b", "<C-v>")]
    assert read_words(written("ab" * 100_000 + ",1\n"))[0] == ["ab" * 100_000]
    assert read_words(written('"a,b",1\n" a",0\nNA,1\n'))[0] == ["a,b", " a", "NA"]
    assert read_words(written("a b,1\n a,0\n"))[0] == ["a b", " a"]


def test_a_first_word_without_a_label_is_no_title(written):
    assert read_words(written("ba,\nab,1\n"))[0] == ["ba", "ab"]
    assert read_words(written("z,\nab,1\nb,\n"))[0] == ["z", "ab", "b"]
    assert read_words(written("z,?\nab,1\n"))[0] == ["z", "ab"]


def test_column_numbers_are_no_word(written):
    assert read_words(written("0,1\nab,1\nba,0\n")) == (["ab", "ba"], [True, False])
    with pytest.warns(UserWarning, match="line 1: `,0` is read as a word"):
        assert read_words(written(",0\n1,0\n11,1\n"))[0] == ["", "1", "11"]
    assert read_words(written(",0\n,1\n1,0\n11,1\n")) == (["", "1", "11"], [True, False, True])
    assert read_words(written("0,1\n1,1\n0,0\n")) == (["1", "0"], [True, False])
    assert read_words(written("0\nab\nba\n"))[0] == ["ab", "ba"]
    with pytest.warns(UserWarning, match="line 1: `0` is read as a word"):
        assert read_words(written("0\n01\n"))[0] == ["0", "01"]
    with pytest.warns(UserWarning, match="line 1: `0,1` is read as a word"):
        assert read_words(written("0,1\n1,0\n01,1\n")) == (["0", "1", "01"], [True, False, True])


def test_a_first_row_that_may_be_a_header_is_a_doubt_of_the_model(written):
    rows = ",0\nab,1\nb,0\n"
    with pytest.warns(DoubtWarning, match="line 1: `,0` is read as a word") as caught:
        model = fit(written(rows))
    assert [doubt.kind for doubt in model.doubts].count("ambiguous header") == 1
    assert sum("line 1" in str(warning.message) for warning in caught) == 1
    assert "ambiguous header" not in [doubt.kind for doubt in fit(written("word,label\n" + rows)).doubts]


def test_a_guess_gets_a_note(written):
    with pytest.warns(UserWarning, match="line 1: 'xyz' is skipped"):
        assert read_words(written("xyz,maybe\nab,1\nba,0\n"))[0] == ["ab", "ba"]
    with pytest.raises(InputError, match="line 3: 'word' may be the header or a value"):
        read_words(written('My list\n""\nword\nab\nba\n'))
    with pytest.warns(UserWarning, match="dropped leading zeros"):
        read_words(written("word,label\n1,1\n10,0\n1,1\n11,0\n100,1\n"))
    assert read_words(written("word\nword\n"))[0] == ["word"]
    assert read_words(written('"1.0",1\n10,0\n'))[0] == ["1.0", "10"]


def test_dot_as_people_draw_it(written):
    begin = "digraph { __start0 -> p; q [shape=doublecircle]; "
    assert read_dfa(written(begin + 'p:e -> "q":w [label=a] }')) == DFA.from_regex("a")
    with pytest.raises(InputError, match=r"'0,1' of p -> q seems to list several.*`comment=dfa` if it is one"):
        read_dfa(written(begin + 'p -> q [label="0,1"] }'))
    assert read_dfa(written(begin + 'comment=dfa; p -> q [label="0,1"] }')) == DFA.from_regex("<0,1>")
    assert read_dfa(written(begin + 'p -> q [label="f(0,1)"]; q -> q [label=","] }')).alphabet == (",", "f(0,1)")
    with pytest.raises(InputError, match="'a, b' of q -> q seems to list several"):
        read_dfa(written(begin + 'p -> q [label=a]; q -> q [label="a, b"] }'))
    assert read_dfa(written(begin + 'p -> q [label=<a>]; q -> p [label="&lt;"] }')).alphabet == ("<", "a")
    unprintable = DFA({0: {"\0": 0, "\ud800&#9;\t": 0}}, 0, [0])
    assert read_dfa(written(unprintable.to_dot())) == unprintable
    ours = DFA.from_regex("a<a,b>")
    assert DFA.from_dot(ours.to_dot()) == ours


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 2\n1 0\n0 1 1\n", "line 1: the header says 3 strings, but the file has 2"),
        ("1 2\n1 0\n0 1 1\n", "line 3: this is string 2, but the header on line 1 says 1"),
        ("2 2\n1 2 0 1\n0 1 2\n", "line 3: this makes 3 symbols"),
        ("2 2\n1 2 0 1\n\n0 3 1\n", "line 4: the length is given as 3"),
        ("2 2\n1 2 0 1\n2 1 1\n", "line 3: expected a label"),
        ("title\n2 2\n1 2 0 1\n0 1 1\n", "line 1: an Abbadingo file begins"),
        ("+ a\n- b\nb a\n", "line 3: a StaMinA line"),
        ("ab,1\nba,maybe\n", "line 2: a label is"),
        ("ab,maybe\nba,1\n", "line 1: a label is"),
        ("ab;1\nb,1\nba,0\n", "line 1 has too few cells"),
        ("abz,2\nab,1\nba,0\n", "line 1: a label is"),
        ("abz,ture\nab,true\nba,false\n", "line 1: a label is .* not 'ture'"),
        ("xyz,ture\nab,true\nba,false\n", "line 1: a label is"),
        ("true,ab\nfalse,b\n", "line 1: a label is .* --word and --label"),
        (
            "input,output,accepted\nab,0,1\n",
            "'output' or 'accepted' could be the column `label`; choose one with --label",
        ),
        ('{"term": "accept[x]", "objects": ["a"], "label": false}', "line 1: the key 'label' would have no effect"),
        ("ab,1\nba ,0\n", "line 2: 'ba ' has a space at an end"),
        ("label\n1\n0\n", "no column is named `word`.*--word"),
        (",label\n0,1\n1,0\n2,1\n", ".*--word"),
        ("11,1\n1.0101E+12,0\n", "line 2: '1.0101E.12' seems to be digits saved as a number"),
        ("word,label\nab,1\nlabel,word\n0,b\n", "line 3 repeats the header of line 1 in another order"),
        ('{"term": "accept[x]", "objects": ["a"], "Holds": false}', "line 1: the key 'Holds' would have no effect"),
        ('{"term": "accept[x]", "objects": ["a"], "objects": []}', "line 1: the key 'objects' stands twice"),
        ("ab,1\nba\n", "line 2 has too few cells"),
        ("ab,1\nb,1,0\n", "line 2: expected 2 cells"),
        ('ab,1\n"ba,0\nb,1\n', "line 2: its quotes"),
        ('{"term": "accept[x]", "objects": ["a"]}\n{"term": \n', "line 2: not one JSON object"),
        ('{"term": "equiv[x, y]", "objects": ["a"]}', "line 1: equiv.* needs 2"),
        ('{"term": "acept[x]", "objects": ["a"]}', "line 1: .*acept"),
        ('{"term": "accept[x]", "objects": [7]}', "line 1: an object is"),
        ('{"term": "accept[x]", "objects": "ab"}', "line 1: expected just a term"),
        (b"a,1\n\xe9,0\n", "this is not UTF-8"),
        ("\n", "the file is empty"),
        ("\ufeff\n", "the file is empty"),
    ],
)
def test_a_fault_is_named_by_its_line(text, message, written):
    with pytest.raises(InputError, match=f"words.txt: {message}"):
        read_examples(written(text))


def test_examples_and_graphs_round_trip(tmp_path, written):
    dfa = DFA.from_regex('(<a"b><0 1>|0)*')
    write_examples(sufficient_examples(dfa), tmp_path / "set")
    assert automaton(task().fit(read_examples(tmp_path / "set"))) == dfa
    assert automaton(task().fit(read_examples(written(dfa.to_dot())))) == dfa


def test_real_files_load(data):
    folder = data / "automata"
    for path in folder.glob("*/*"):
        if path.suffix not in (".dot", ".csv"):
            lines = len(path.read_text("utf-8").splitlines())
            assert len(read_words(path)[0]) == lines - (path.parent.name in ("abbadingo", "exact"))
        elif path.suffix == ".dot" and "mealy" not in path.name:
            assert automaton(task().fit(read_examples(path))) == read_dfa(path)
    assert read_dfa(folder / "dot/tomita_1.dot") == DFA.from_regex("1*")
    with pytest.raises(InputError, match="Mealy machine"):
        read_dfa(folder / "dot/simple_abc_mealy.dot")


def test_epsilon_is_a_symbol_only_if_the_graph_says_so():
    body = '__start0 -> a; b [shape=doublecircle]; a -> b [label="ε"]'
    with pytest.raises(InputError, match="seems to mean the empty word"):
        DFA.from_dot(f"digraph {{ {body} }}")
    assert DFA.from_dot(f"digraph {{ comment=dfa; {body} }}").alphabet == ("ε",)
