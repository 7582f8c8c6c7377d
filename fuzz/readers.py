"""Targets for the readers of the instantiations' files. Each takes the input and a scratch folder."""

import contextlib
import csv
import gzip
import io
import json

import atheris
import numpy as np
from PIL import Image

from algebra import AlgebraError
from fuzz.inputs import ODD, places, text_of
from instantiations.collage import formats as collage
from instantiations.common import files, tables
from instantiations.miatt import formats as miatt
from instantiations.mipll import formats as mipll
from instantiations.mipll.data import image_table  # noqa: F401
from instantiations.regular import DFA
from instantiations.regular import formats as regular
from instantiations.scenes import descriptions
from instantiations.scenes import formats as scenes
from instantiations.scenes.data import clevr

CELLS = [*',,,;;\t|  \n\n\n""', "\r\n", "sep=;\n", "\ufeff", "0", "1", "2", "1.0", "1,0", "1E+12", "²", "NA", "index"]
WORDS = [*CELLS, "word", "label", "id", "ab", "true", "?", "+ ", "- ", "2 2\n", "-1 ", "0,1\n"]
LABELS = [*CELLS, "item", "worker", "label", "id", "image", "a", "b", "Total", "Unnamed: 0", "prediction"]
BAGS = [*CELLS, "a.png", "a.png", "a.png", "label", "sum", "candidate1", "bag", "id", "1.200", "[", "]", "9" * 30]
DOT = 'p q p q -> -> -- ; [ ] { } = , " " \\ : < > label= shape= doublecircle node edge subgraph __start0 a &amp; &#9;'
FORMULA = "red[ Red[ rde[ left[ `a`[ `` x y z ] ] , & | ~ -> = ( ) exists forall . and[ equal[ 1 true $1 := ;"
SEEDS = {
    "sheet": ['a,"b ""c"""\n\n" d";e\n'],
    "words": ["word,label\nab,1\n,0\n", ",0,1\n0,ab,1\n1,b,0\n", "2 2\n1 1 0\n0 2 0 1\n", "+ a b\n- b\n", "T\nab;1\n"],
    "dot": ['p -> q [label="a"]; q [shape=doublecircle]', 'comment="alphabet: [\\"a\\"]"; edge [label=a]; p -> p'],
    "labels": ["item,worker,label\n1,a,x\n1,b,y\n", ",a,b\n0,1,1.0\n1,0,\n", "a;b\n0;1\n1;1\n", "item,label\n1,x\n"],
    "bags": ["l,r,label\na.png,a.png,3 4\n", ",0,1\n0,a.png,3\n1,a.png,4\n"],
    "description": ["red[x] & (exists y. left[x, y] | ~`a b`[y])"],
}
THING = {"size": "small", "color": "red", "material": "metal", "shape": "cube"}
DOCUMENTS = {
    regular.read_examples: {"term": "equiv[x, y]", "objects": ["a", ["a", 1]]},
    scenes.read_examples: {
        **{"objects": "o.npy", "positions": "o.npy", "groups": {"c": ["r", "b"]}, "predicates": ["l"]},
        "examples": [{"formula": "r[x] & l[x, y]", "objects": [0, 1], "holds": False}, ["b[x]", [1]]],
    },
    collage.read_examples: {
        **{"window": [0, 0, 1, 1], "shapes": {"t": [[0, 0], [1, 0], [0, 1]]}},
        "operators": {"F": 1, "G": [[[1, 0, 0], [0, 1, 0]]]},
        "examples": [{"term": "F[G[t]]", "image": "a.png"}],
    },
    lambda path: clevr.read_clevr(path, path.parent): {
        "scenes": [
            {
                "image_filename": "a.png",
                "objects": [{**THING, "3d_coords": [0, 1, 2], "pixel_coords": [1, 1, 9]}],
                "relationships": {relation: [[]] for relation in clevr.RELATIONS},
            }
        ]
    },
}


def prepare(folder):
    Image.fromarray(np.uint8(255 * np.tri(4))).save(folder / "a.png")
    np.save(folder / "o.npy", np.eye(2))
    files._MAPPED_BYTES = 140  # so that small archives take both paths


def tried(read, content, path):
    path.unlink(missing_ok=True)  # some file systems wait for the disk when a file is overwritten
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with contextlib.suppress(AlgebraError):
        return read(path)


def sheet(data, folder):
    with contextlib.suppress(AlgebraError):
        text = text_of(data, CELLS).replace("\r", "\n")
        rows = [list(cells) for _, cells in tables.parse_table(text).rows()]
        written = tables.as_csv(rows)
        assert not any(cell.startswith("=") for cells in csv.reader(io.StringIO(written)) for cell in cells)
        if "\ufeff" not in text and "sep=" not in written.lower():
            assert [list(cells) for _, cells in tables.parse_table(written, separators=",").rows()] == rows


def words(data, folder):
    """Tables, Abbadingo and StaMinA. What is read must be read again from a clean table."""
    found = tried(regular.read_words, text_of(data, WORDS), folder / ("w.csv" if len(data) % 2 else "w.txt"))
    if found and all(isinstance(word, str) and "\ufeff" not in word for word in found[0]):
        text = io.StringIO()
        marks = ["?" if label is None else int(label) for label in found[1]]
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows([("word", "label"), *zip(found[0], marks, strict=True)])
        assert tried(regular.read_words, text.getvalue(), folder / "w.csv") == found, text.getvalue()


def dot(data, folder):
    with contextlib.suppress(AlgebraError):
        dfa = DFA.from_dot("digraph { __start0 -> p; " + text_of(data, [*DOT.split(), " ", "\n"]) + "}")
        again = tried(regular.read_dfa, dfa.to_dot(), folder / "a.dot")
        assert again and (again.alphabet, again.transitions) == (dfa.alphabet, dfa.transitions), dfa.to_dot()


def labels(data, folder):
    tried(lambda path: miatt.read_labels(path).doubts(), text_of(data, LABELS), folder / "l.csv")
    tried(miatt.read_predictions, text_of(data, LABELS), folder / "l.csv")


def bags(data, folder):
    tried(mipll.read_bags, text_of(data, BAGS), folder / "b.csv")


def description(data, folder):
    with contextlib.suppress(AlgebraError):
        read = descriptions.Descriptions(np.eye(3), [(text_of(data, [*FORMULA.split(), " "]), [0, 1, 2])])
        assert descriptions.Descriptions(np.eye(3), [(str(read.terms[0]), [0, 1, 2])]).terms == read.terms


def document(data, folder):
    """A JSON file of each kind, in which parts are replaced or removed."""
    choose = atheris.FuzzedDataProvider(data)
    read, content = choose.PickValueInList(list(DOCUMENTS.items()))
    root = [json.loads(json.dumps(content))]
    for _ in range(choose.ConsumeIntInRange(1, 3)):
        spots = list(places(root))
        owner, key = choose.PickValueInList(spots)
        others = [*ODD, 0, 0.5, 1e38, "\ud800", "\0", "x" * 300, ".", *(o[k] for o, k in spots)]
        owner[key] = json.loads(json.dumps(choose.PickValueInList(others)))
        if owner is not root and choose.ConsumeIntInRange(0, 7) == 7:
            del owner[key]
    tried(read, json.dumps(root[0]), folder / "d.json")


def array(data, folder):
    """An .npy, .npz or IDX file, in which bytes are changed."""
    choose, stream = atheris.FuzzedDataProvider(data), io.BytesIO()
    kind = choose.ConsumeIntInRange(0, 4)
    if kind < 2:
        (np.savez, np.savez_compressed)[kind](stream, x=np.zeros((1, 2, 2)), s=[1])
    elif kind == 2:
        np.save(stream, np.eye(2))
    else:
        stream.write(bytes([0, 0, 8, 3, *[0, 0, 0, 1] * 3, 7]))
    content = bytearray(gzip.compress(stream.getvalue(), mtime=0) if kind == 4 else stream.getvalue())
    while choose.remaining_bytes() > 2:
        content[choose.ConsumeIntInRange(0, len(content) - 1)] = choose.ConsumeIntInRange(0, 255)
    read = mipll.read_bags if kind < 2 else files.read_array if kind == 2 else lambda path: mipll._read_idx(path, 3)
    tried(read, content, folder / ("a.gz" if kind == 4 else "a.npz"))


TARGETS = (sheet, words, dot, labels, bags, description, document, array)
