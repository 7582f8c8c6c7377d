import json
import math
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from instantiations import regular
from instantiations.cli import main
from instantiations.regular import DFA, load, read_dfa, task
from instantiations.regular.cli import Method
from instantiations.regular.merging.family import METHODS
from instantiations.regular.traces import distributions
from tests.regular.drawn import all_words

STORED = Path(__file__).parent / "stored" / "ab_star.talg"
WORDS = all_words("ab", 5)


@pytest.fixture
def talg(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("even.csv").write_text("".join(f"{word},{word.count('a') % 2 == 0}\n" for word in WORDS))

    def run(command):
        with pytest.raises(SystemExit) as exited:
            main(["regular", *command.split()])
        return exited.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("method", ["", "--method rpni", "--method edsm", "--method search", "--method exact"])
def test_fit_then_predict(talg, method):
    status, out, _ = talg(f"fit even.csv {method} --seconds 30 --seed 1 --out model --dot a.dot --json")
    assert (status, json.loads(out)["states"]) == (0, 2)
    assert load("model") == read_dfa("a.dot") == DFA.from_regex("(b|ab*a)*")
    Path("new").write_text("? a a b a a b b\n?\n? a\n? c\n")
    for model in ("model", "a.dot"):
        status, out, notes = talg(f"predict {model} new")
        assert (status, out) == (0, "1\n1\n0\n0\n") and "'c'" in notes
    assert json.loads(talg("predict model even.csv --json")[1])["accuracy"] == 1


def test_fit_says_when_the_examples_cannot_teach_much(talg):
    Path("yes.csv").write_text("ab,1\nb,1\n")
    assert "the same label" in talg("fit yes.csv")[2] and not talg("fit even.csv")[2]


def test_fit_draws(talg):
    assert talg("fit even.csv --draw a.svg")[0] == 0 and "<svg" in Path("a.svg").read_text()


def test_demo(talg):
    status, out, _ = talg("demo --json --out model")
    facts = json.loads(out)
    assert status == 0 and facts["test_accuracy"] > 0.98 and load("model").states == facts["states"]
    assert DFA.from_regex(facts["completion_language"]) == DFA.from_regex("(ab)*")


def test_contradictions_exit_with_1_and_name_their_lines(talg):
    Path("both.csv").write_text("word,label\nab,0\nb,1\n\nab,1\n")
    status, out, error = talg("fit both.csv --out model")
    assert (status, out) == (1, "") and "'ab'" in error and "line 2" in error and "line 5" in error
    rows = [("not[accept[x]]", ["aa"]), ("accept[x]", ["b"]), ("equiv[x, y]", ["", "a"]), ("accept[x]", [""])]
    Path("set.jsonl").write_text("\n".join(json.dumps({"term": term, "objects": words}) for term, words in rows))
    status, _, error = talg("fit set.jsonl")
    assert status == 1 and [line.split(":")[0][-1] for line in error.splitlines()[1:]] == ["4", "3", "1"]
    assert not Path("model").exists()


@pytest.mark.parametrize(
    "command",
    [
        "fit missing",
        "fit even.csv --method best",
        "fit even.csv --seconds nan",
        "fit even.csv --out even.csv",
        "fit even.csv --out a --dot a",
        "fit even.csv --draw a.doc",
        "fit even.csv --noise lots",
        "fit even.csv --kind mealy",
        "fit even.csv --method gibbs",
        "fit even.csv --time when",
        "predict even.csv even.csv",
    ],
)
def test_bad_input_exits_with_2(talg, command):
    status, out, error = talg(command)
    assert (status, out) == (2, "") and error and "Traceback" not in error


def test_a_model_from_the_first_release_loads():
    assert load(STORED) == DFA.from_regex("(ab)*")
    assert task().load(STORED).algebra["equiv"]("a", "aba")


def test_the_listed_names_exist():
    assert tuple(Method) == (*METHODS, *distributions.METHODS)
    assert all(getattr(regular, name) is not None for name in regular.__all__)


def test_nothing_heavy_is_loaded(talg):
    program = """if True:
        import sys
        from instantiations.regular.cli import app
        assert not {"numpy", "algebra"} & set(sys.modules)
        app(["fit", "even.csv", "--out", "model"], standalone_mode=False)
        app(["predict", "model", "even.csv"], standalone_mode=False)
        assert not {"torch", "matplotlib", "networkx"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_outvoted_lines_are_suspects(talg):
    rows = [f"{n:b},{int((n % 3 == 0) != (n in (36, 121)))}\n" for n in range(1, 201)]
    Path("threes.csv").write_text("word,label\n" + "".join(rows))
    _, out, notes = talg("fit threes.csv --json --out model --python threes.py")
    facts = json.loads(out)
    assert (facts["states"], facts["suspects"]) == (3, [37, 122]) and facts["doubts"][0] in notes
    assert load("model").suspects == [37, 122] and runpy.run_path("threes.py")["accepts"]("1111")
    assert json.loads(talg("fit threes.csv --noise 0 --json")[1])["suspects"] == []


@pytest.mark.parametrize("kind", ["mealy", "moore"])
def test_steps_in_and_steps_out(talg, kind):
    rows = [f"{t},{a},{w[: n + 1].count('a') % 2}\n" for t, w in enumerate(WORDS) for n, a in enumerate(w)]
    Path("steps.csv").write_text("trace,input,output\n" + "".join(rows))
    assert "--kind mealy" in talg("fit steps.csv")[2]
    assert talg(f"fit steps.csv --kind {kind} --out model --dot a.dot --draw a.svg")[0] == 0
    Path("new.csv").write_text("trace,input\nu,a\n=v,b\nu,a\nu,c\nu,a\n")
    for model in ("model", "a.dot"):
        assert talg(f"predict {model} new.csv")[1] == "trace,input,output\nu,a,1\n'=v,b,0\nu,a,0\nu,c,\nu,a,\n"
    assert json.loads(talg("predict model steps.csv --json")[1])["accuracy"] == 1
    Path("two.csv").write_text("trace,input,output\n1,a,x\n2,a,x\n2,b,y\n1,b,z\n")
    status, _, error = talg(f"fit two.csv --kind {kind}")
    assert status == 1 and "line 5: output 'z'" in error and "line 4: output 'y'" in error


def test_a_log_gives_a_distribution(talg):
    Path("log.csv").write_text("case,activity,time\n1,pay,2\n1,open,1\n2,open,1\n2,pay,3\n3,open,0\n")
    assert json.loads(talg("fit log.csv --out model --draw a.png --json")[1])["kind"] == "probabilistic"
    Path("new.txt").write_text("open pay\npay open\nopen\nsteal\n")
    usual, odd, short, unknown = map(float, talg("predict model new.txt")[1].split())
    assert unknown == -math.inf < odd < short < usual < 0
    assert json.loads(talg("predict model log.csv --json")[1])["cases"] == ["1", "2", "3"]
    rows = [line.split(",") for line in talg("predict model log.csv")[1].splitlines()]
    assert [(case, float(score)) for case, score in rows[1:]] == [("1", usual), ("2", usual), ("3", short)]


def test_predict_takes_the_columns_that_the_fit_was_given(talg):
    rows = "2,o1,pay\n1,o1,open\n1,o2,open\n3,o2,pay\n0,o3,open\n"
    Path("log.csv").write_text("when,order,event\n" + rows)
    assert "--case" in talg("fit log.csv")[2]
    assert talg("fit log.csv --case order --time when --method merging --out model")[0] == 0
    Path("usual.csv").write_text("time,case,activity\n" + rows)
    scores = talg("predict model log.csv")[1]
    assert len(scores.split()) == 1 + 3 and scores == talg("predict model usual.csv")[1]
    Path("other.csv").write_text("when,basket,event\n" + rows)
    status, _, error = talg("predict model other.csv")
    assert status == 2 and "--case" in error

    Path("steps.csv").write_text("trace,sent,got\n1,a,x\n1,b,y\n")
    assert talg("fit steps.csv --kind mealy --input sent --output got --out machine")[0] == 0
    assert talg("predict machine steps.csv")[1] == "trace,input,output\n1,a,x\n1,b,y\n"


def test_predict_splits_traces_as_the_model_needs(talg):
    Path("train.txt").write_text("+ open close\n+ open read close\n- read close\n- open read\n- close\n")
    Path("new.txt").write_text("open close\nopen read close\nclose\n")
    assert talg("fit train.txt --out model")[0] == 0 and talg("predict model new.txt")[1:] == ("1\n1\n0\n", "")
