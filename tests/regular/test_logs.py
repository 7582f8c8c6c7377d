from datetime import UTC, datetime, timedelta, timezone

import pytest

from algebra import InputError
from instantiations.regular import fit, read_steps, read_traces, read_words

EVENTS = [("c2", "close", 40), ("c1", "pay", 13), ("c2", "open", 1), ("c1", "close", 700), ("c1", "open", 9)]
TRACES = [("open", "close"), ("open", "pay", "close")]
START = datetime(2023, 12, 30, 23, 5)
SPELLINGS = [
    "%Y-%m-%d %H:%M",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y/%m/%d %H:%M:%S",
    "%d.%m.%Y %H:%M",
    "%m/%d/%Y %I:%M:%S %p",
    "%d/%m/%Y %H:%M",
    "%d-%b-%Y %H:%M",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %H:%M:%S %Y",
    "[%d/%b/%Y:%H:%M:%S +0100]",
    "%B %d, %Y %I:%M %p",
    "%Y%m%d%H%M",
]


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "log.csv").write_text(text, "utf-8")
        return tmp_path / "log.csv"

    return write


def log(spell, header="case_id,activity,timestamp"):
    return "\n".join([header, *(f'{case},{event},"{spell(START + timedelta(hours=h))}"' for case, event, h in EVENTS)])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_events_are_put_in_order_however_times_are_spelled(spelling, written):
    assert read_traces(written(log(lambda moment: moment.strftime(spelling)))) == TRACES


def test_zones_numbers_and_separate_dates(written):
    def zoned(moment):
        return moment.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=11 - moment.hour)))

    for spell in (zoned, lambda moment: zoned(moment).strftime("%d %b %Y %H:%M %z"), datetime.timestamp):
        assert read_traces(written(log(spell, "case:concept:name,concept:name,time:timestamp"))) == TRACES
    assert read_traces(written("case,activity,time\n1,b,10\n1,c,10\n1,a,9\n")) == [("a", "b", "c")]
    assert read_traces(written("Case;Date;Time;Activity\n1;2024-01-02;08:00;b\n1;2024-01-01;09:00;a\n")) == [("a", "b")]


def test_a_date_that_reads_two_ways_is_refused_only_if_it_matters(written):
    path = written("case,activity,time\n1,a,01/02/2024\n1,b,02/01/2024\n")
    with pytest.raises(InputError, match=r"lines 3 and 2: .* --dates dmy or --dates mdy"):
        read_traces(path)
    assert [read_traces(path, dates=order) for order in ("dmy", "mdy")] == [[("b", "a")], [("a", "b")]]
    assert read_traces(written("case,activity,time\n1,b,01/03/2024\n1,a,01/02/2024\n")) == [("a", "b")]


def test_options_name_the_columns(written):
    path = written(log(str, "who,what,when"))
    assert read_traces(path, case="who", activity=2, time="When") == TRACES
    with pytest.warns(UserWarning, match="no column is named `time`"):
        read_traces(path, case="who", activity="what")
    with pytest.raises(InputError, match="choose one with --case"):
        read_traces(path, activity="what")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case,activity,time\n1,a,2024-01-01\n1,b,soon\n", "line 3: cannot place the time 'soon'"),
        ("case,activity,time\n1,a,2024-01-01\n1,b,\n", "line 3: the time is empty"),
        ("case,activity,time\n1,a,2024-01-01 10:00Z\n1,b,2024-01-01 11:00\n", "line 3: .* only some have a zone"),
        ("case,activity,time\n1,a,Jan 5 10:00\n", "line 2: cannot place"),
        ("case,activity\n1,a\n,b\n", "line 3: the case is empty"),
        ("case,activity,label\n1,a,1\n1,b,0\n", "lines 2 and 3: the case '1' has both labels"),
        ("trace,call\nt1,open\nt1,close\n", "give --case and --activity"),
        ("a,b\nb,c\n", "line 1: ',' may separate events"),
        ("3 2\n2 0 1\n1 1\n3 0\n", "line 4: the length is given as 3"),
    ],
)
def test_a_fault_is_named_by_its_line(text, message, written):
    with pytest.raises(InputError, match=message):
        read_traces(written(text))


def test_flexfringe_tables(written):
    for header in ("id,symb,type", "id:host,symb:call,type:ok"):
        assert read_words(written(f"{header}\n1,a,1\n2,a,0\n1,b,1\n")) == ([("a", "b"), ("a",)], [True, False])


def test_lists_of_traces(written):
    assert read_traces(written("5 22\n5 22 5 \n\n22\n")) == [("5", "22"), ("5", "22", "5"), ("22",)]
    assert read_traces(written("abba\nb\n")) == ["abba", "b"]
    assert read_traces(written("log in, log out\nlog in\n"), split=",") == [("log in", "log out"), ("log in",)]
    assert read_traces(written("id,Sequence\n1,open close\n")) == [("open", "close")]
    model = fit(written("3 4\n2 0 1\n0\n1 1\n"))
    assert model.kind == "probabilistic" and model.alphabet == ("0", "1", "2", "3")
    with pytest.raises(InputError, match="lines 2 and 3 have different labels"):
        fit(written("trace,label\na b,1\nb a,0\n"), kind="probabilistic")


def test_event_names_are_split_on_request(written):
    path = written("trace,label\nopen  close,1\n,0\nopen,0\n")
    assert read_words(path, split=" ")[0] == [("open", "close"), "", ("open",)]
    with pytest.warns(UserWarning, match="line 2: each character .* --split ' '"):
        assert read_words(path)[0][2] == "open"
    assert read_words(written("a;b,1\nb,0\n"), split=";")[0] == ["ab", "b"]


def test_unicode_forms_are_one_unless_labels_part_them(written):
    model = fit(written("caf\u00e9,1\ncafe\u0301,1\ncafe,0\n"))
    assert "\u0301" not in model.alphabet and model.predict(["cafe\u0301"]).all()
    with pytest.warns(UserWarning, match="lines 1 and 2: .* differ only in Unicode form"):
        assert read_words(written("caf\u00e9,1\ncafe\u0301,0\n"))[0] == ["caf\u00e9", "cafe\u0301"]


def test_steps_may_be_interleaved(written):
    path = written("Trace;Input;Output\nt;;off\nu;b;\nt;a;on\nu;a;on\n")
    assert read_steps(path) == ([("a",), ("b", "a")], [("off", "on"), (None, "on")])
    with pytest.raises(InputError, match="line 3: the input is empty"):
        read_steps(written("trace,input,output\n1,a,x\n1,,x\n"))


def test_data_frames_go_in():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(EVENTS, columns=["case", "activity", "hours"])
    frame["timestamp"] = pandas.Timestamp(START) + pandas.to_timedelta(frame.hours, "h")
    assert read_traces(frame) == TRACES and len(fit(frame).predict(frame)) == 2
    words = pandas.DataFrame({"word": [["go", "stop"], ["go"], []], "label": [1, 0, None]})
    assert read_words(words) == ([("go", "stop"), ("go",), ""], [True, False, None])
