import numpy as np
import pytest
from PIL import Image

from algebra import InputError, LimitError
from instantiations import miatt

ENTRIES = {("007", "a", "NA"), ("007", "b", "1.0"), ("7", "a", "1.0"), ("7", "c", "1.0"), ("x", "b", "NA")}
ROWS = "007,a,NA\n007,b,1.0\n7,a,1.0\n7,c,1.0\nx,b,NA\n"
LONG, WIDE = "item,worker,label\n" + ROWS, "item,a,b,c\n007,NA,1.0,\n7,1.0,,1.0\nx,,NA,\n"
SAME = {
    "long": LONG,
    "other names": "Task ID, Annotator, CLASS\n" + ROWS,
    "semicolons": "\ufeff" + LONG.replace(",", ";").replace("\n", "\r\n"),
    "title and empty rows": "Labels, by all of us, so far\nid,12,\n,,\n" + LONG.replace("\nx", "\n\n,,\nx"),
    "repeated rows": LONG + LONG,
    "a label left empty": LONG + "x,c,\n",
    "more columns": "id,task,worker,label,time\n" + "".join(f"{n},{row},9\n" for n, row in enumerate(ROWS.split())),
    "wide": WIDE,
    "wide with tabs and a title": "Round 1\t\t\t\n\n" + WIDE.replace(",", "\t"),
    "wide from a data frame": WIDE.removeprefix("item"),
    "wide with an index": ",item,a,b,c\n" + "".join(f"{n},{row}\n" for n, row in enumerate(WIDE.split()[1:])),
    "spaces": LONG.replace(",", " "),
    "joined files": "\ufeff" + LONG + "\ufeff" + LONG,
    "wide with short, repeated and empty rows": WIDE.replace(",\n", "\n") + "x,,NA,,\ny,,,\n",
}


@pytest.fixture
def read(tmp_path):
    def written(text, **options):
        (tmp_path / "labels.csv").write_bytes(text.encode())
        return miatt.read_labels(tmp_path / "labels.csv", **options)

    return written


def entries(labels):
    columns = zip(labels.names, (labels.item, labels.source, labels.label), strict=True)
    return sorted(zip(*([names[n] for n in column] for names, column in columns), strict=True))


@pytest.mark.parametrize("name", SAME)
def test_each_form_gives_the_same_labels(name, read):
    assert entries(read(SAME[name])) == sorted(ENTRIES)


def test_rows_without_ids_are_numbered(read):
    assert entries(read("a,b\n1,-1\n0,0\n", missing="-1")) == [("0", "a", "1"), ("1", "a", "0"), ("1", "b", "0")]


@pytest.mark.parametrize(
    "text",
    [
        ",a,b\n1,1,1.0\n2,0,\n",
        "index;a;b\n1;1;1,0\n2;0;\n",
        ",Unnamed: 0,a,b\n1,1,1,1\n2,2,0,\n",
        ",No.,a,b\n,1,1,1\n,2,0,\n",
        '"a" "b" "item"\n"1" 1 1 1\n"2" 0 "" 2\n',
    ],
)
def test_a_data_frame_with_its_index_and_a_gap(text, read):
    assert entries(read(text)) == [("1", "a", "1"), ("1", "b", "1"), ("2", "a", "0")]


def test_options_give_columns_their_roles(read):
    turk = "HITId,WorkerId,Answer.kind,Input.url\n" + ROWS.replace("\n", ",a.jpg\n")
    assert entries(read(turk, item="HITId", label="answer.kind")) == sorted(ENTRIES)
    assert entries(read(ROWS, item=1, worker=2, label=3, header=False)) == sorted(ENTRIES)
    with pytest.raises(InputError, match="line 1 may be a header or hold labels"):
        read(ROWS, item=1, worker=2, label=3)
    assert entries(read("0,\n1,1\n", header=False)) == [("0", "1", "0"), ("1", "1", "1"), ("1", "2", "1")]
    labels = read("essay,batch,a,b,gold\n5,1,x,y,\n6,1,y,y,x\n", item="essay", raters=["a", "b"], gold="gold")
    assert (labels.names, labels.gold) == ((["5", "6"], ["a", "b"], ["x", "y"]), {"6": "x"})
    assert read("subject,rater1,rater2\n1,1,2\n2,2,2\n").names[:2] == (["1", "2"], ["rater1", "rater2"])


def test_doubtful_classes_are_kept_and_named(read):
    first, second, third = read("item,a,b\nx,1,1.0\ny,Cat,cat\nz,NA,NA\nw,1,1\nv,1.0,Cat\n").doubts()
    assert "'NA' (line 4)" in first and "'1' (line 2) and '1.0' (line 2)" in second and "'Cat'" in third
    first, second = read("item,worker,label\n1,Ann,x\n2,ann,y\n").doubts()
    assert first.finding.endswith("two sources") and second.kind == "no_overlap"
    first, second = read("item,a,b\né,x,x.\ne\u0301,x.,x\n").doubts()
    assert first.finding.endswith("two items") and second.finding.endswith("two classes")
    assert miatt.Labels.of([[0, -1], [1, 1]]).doubts()[0].kind == "missing"
    assert not miatt.Labels.of([[1, -1], [1, 1]]).doubts()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG + "7,a,NA\n", "line 7: 'a' labels item '7' as 'NA', but as '1.0' in line 4"),
        (WIDE + "7,NA,,\n", "line 5: 'a' labels item '7' as 'NA', but as '1.0' in line 3"),
        (LONG.replace("worker", "wroker"), "there is no column `worker` among 'wroker'; .* --worker"),
        (LONG.replace("label", "lable"), "there is no column `label` among 'lable'"),
        ("item,worker,label,Label\n1,a,x,y\n", "'label' or 'Label' could be"),
        ("item,person,tag\n" + ROWS, "line 3: 'person' labels item '007' .* read as the sources"),
        ("id,image,worker,label\n1,p,a,x\n2,p,b,x\n", "no 'id' is repeated, so 'image' may hold the items"),
        (LONG + "8,a\n", "line 7 has too few cells"),
        (LONG + "8,a,big,cat\n", "line 7 has more cells"),
        (LONG + ",a,NA\n", "line 7: the label has no item"),
        (LONG + "8,,NA\n", "line 7: the label has no source"),
        ("item,a,b,notes\n1,x,x,\n2,y,x,check this\n", "the column 'notes' may be no source"),
        ("item,a,b\nx,1,1\ny,2,2\nTotal,3,3\n", "line 4 seems to sum up the table"),
        (",index,a,b\n0,5,x,x\n1,6,y,y\n", "two columns number the rows"),
        ("a,b\nx,x\ny,y\nExported today\n", "line 4 has one cell"),
        (LONG + "worker,item,label\nc,x,NA\n", "line 7 repeats the header of line 1 in another order"),
        ("item,a,a\n1,x,x\n", "two columns are named 'a'"),
        ("a,b\nx,y\n,\ny,y\n", "line 3 is empty"),
        ("x,y\ny,x\nx,y\n", "line 1: the header seems to be missing"),
        ("0,,1,,\n,1,1,,1\n0,0,,0,\n", "line 1: the header seems to be missing"),
        ("id,wave,r1,r2\n1,1,1,2\n2,1,2,2\n", "the column 'wave' may be no source; .* --raters"),
        ("id,shelf,Rater A,Rater B\n1,1,1,2\n2,1,2,2\n", "the column 'shelf' may be no source"),
        ("id,ann,bob,Confidence\n1,1,1,2\n2,1,2,2\n", "the column 'Confidence' may be no source"),
        ("id,r1,r2,ms1,ms2\n1,1,1,2,2\n2,1,2,2,1\n", "the column 'ms1' may be no source"),
        ("id,rater1,rater2,rater1_conf\n1,1,1,2\n2,1,2,2\n", "the column 'rater1_conf' may be no source"),
        ("id,ann_label,bob_label,shelf\n1,1,1,2\n2,1,2,2\n", "the column 'shelf' may be no source"),
        ("id,ann,bob,gold_v2\n1,1,1,2\n2,1,2,2\n", "the column 'gold_v2' may be no source"),
        ("id,ann,bob,modelPrediction\n1,1,1,2\n2,1,2,2\n", "the column 'modelPrediction' may be no source"),
        ("id,ann,bob,Gold label\n1,1,1,2\n2,1,2,2\n", "'Gold label' seems to hold answers; .* --gold"),
        ("essay,ann,bob\n1,1,2\n2,3,3\n3,4,4\n4,1,2\n", "the column 'essay' repeats no value"),
        ("item,worker,label\n", "there is no row below the header"),
        ("item,worker,label\n1,a,\n", "there are no labels"),
        ("just\nwords\n", "it has fewer than two columns"),
    ],
)
def test_a_fault_is_named_by_its_line(text, message, read):
    with pytest.raises(InputError, match=f"labels.csv: {message}"):
        read(text)


@pytest.mark.parametrize("names", ["ann,bob,cy", "score_ann,score_bob,score_cy", "expert1,expert2,Reader A"])
def test_columns_that_are_named_alike_are_all_sources(names, read):
    assert list(read(f"id,{names}\n1,1,1,2\n2,1,2,2\n").names.sources) == names.split(",")


def test_labels_from_python():
    expected = [(0, "a", 5), (0, "b", 6), (1, "b", 5)]
    assert entries(miatt.Labels.of({"a": [5, None], "b": [6, 5]})) == expected
    assert entries(miatt.Labels.of({"a": np.array([5, np.nan]), "b": np.array([6, 5])})) == expected
    assert (
        entries(miatt.Labels.of({"task": [0, 0, 1], "worker": list("abb"), "label": np.array([5, 6, 5])})) == expected
    )
    with pytest.raises(InputError, match="2 items, 1 sources and 2 labels"):
        miatt.Labels([1, 2], [1], [1, 2])
    with pytest.raises(InputError, match=r"unknown column 0: .* for triples"):
        miatt.Labels.of([(item, source, "x") for item in range(9) for source in "ab"])
    with pytest.raises(LimitError, match="3,000 classes"):
        miatt.Labels(range(3000), [0] * 3000, range(3000))


def test_folders_of_masks(tmp_path):
    mask = np.arange(24).reshape(4, 6) % 5 == 0
    forms = {
        "a/x.png": mask,
        "b/x_b.PNG": mask * np.uint8(255),
        "c/x.tif": mask * np.uint8(1),
        "d/x.png": mask * np.uint16(1),
    }
    for name, pixels in forms.items():
        (tmp_path / name).parent.mkdir()
        Image.fromarray(pixels).save(tmp_path / name)
    masks = miatt.read_masks(tmp_path)
    assert (masks.items, masks.sources) == (["x"], list("abcd")) and all((own == mask).all() for own in masks.masks)
    Image.fromarray(mask[1:]).save(tmp_path / "d/x.png")
    with pytest.raises(InputError, match="item 'x': the mask of 'a' is 6x4, but that of 'd' is 6x3"):
        miatt.read_masks(tmp_path)


def test_masks_on_clear_layers_and_of_several_classes(tmp_path):
    distance = np.hypot(*(np.indices((30, 30)) - 15))
    soft = (255 * (9.5 - distance).clip(0, 1)).astype(np.uint8)
    forms = {
        "black": np.dstack([0 * soft] * 3 + [soft]),
        "soft": soft,
        "blue": (soft > 127)[..., None] * [0, 0, 90, 99],
    }
    for name, pixels in forms.items():
        (tmp_path / name).mkdir()
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name / "x.png")
    assert all((own == (soft > 127)).all() for own in miatt.read_masks(tmp_path).masks)
    Image.fromarray(np.uint8(127) * (distance < 12) + np.uint8(128) * (distance < 6)).save(tmp_path / "soft/x.png")
    with pytest.raises(InputError, match="has areas of 3 colours"):
        miatt.read_masks(tmp_path)


def rated(rows=200):
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=rows)
    return rng, {name: np.where(rng.random(rows) < 0.7, truth, rng.integers(5, size=rows)) for name in ("a", "b", "c")}


@pytest.mark.parametrize(
    "columns",
    [
        lambda rng: {"wochentag": rng.integers(7, size=200)},
        lambda rng: {"tag": np.arange(200) // 50},
        lambda rng: {"bemerkung": [*[None] * 196, 2, 3, "blurred", "dark"]},
        lambda rng: {name: rng.choice(["1 May", "2 May", "3 May"], 200) for name in ("beginn", "ende")},
    ],
)
def test_a_column_whose_values_are_no_labels_is_refused(columns):
    rng, table = rated()
    others = columns(rng)
    with pytest.raises(InputError, match=f"'{next(iter(others))}'.* list the sources with --raters"):
        miatt.Labels.of(table | others)
    assert miatt.Labels.of(table | others, raters=list(table)).names.sources == list(table)


def test_poor_sources_and_rare_labels_are_read():
    rng, table = rated()
    assert not miatt.Labels.of(table).doubts()
    table["d"] = np.where(rng.random(200) < 0.2, 9, table["a"])  # only this one ever says "unsure"
    table["e"] = rng.integers(5, size=200)
    (doubt,) = miatt.Labels.of(table).doubts()
    assert "'e'" in doubt.finding and not miatt.Labels.of(table, raters=list(table)).doubts()


@pytest.mark.parametrize(("items", "classes", "sources", "each"), [(8, 3, 3, 3), (30, 10, 4, 3), (300, 20, 40, 4)])
def test_true_crowds_pass_as_columns(items, classes, sources, each):
    for seed in range(20):
        labels = miatt.simulate(np.arange(items) % classes, sources=sources, each=each, seed=seed)
        table = np.full((sources, items), np.nan)
        table[labels.source, labels.item] = labels.label
        assert len(miatt.Labels.of({f"w{n}": column for n, column in enumerate(table)})) == len(labels)
