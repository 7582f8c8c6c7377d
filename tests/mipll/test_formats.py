import gzip

import numpy as np
import pytest
from PIL import Image

from algebra import InputError
from instantiations.mipll import read_bags, read_mnist


@pytest.fixture
def table(tmp_path):
    for name, shade in (("a.png", 10), ("b c.PNG", 20)):
        Image.new("L", (3, 2), shade).save(tmp_path / name)
    Image.new("L", (4, 4)).save(tmp_path / "big.png")

    def read(text, **columns):
        (tmp_path / "bags.csv").write_text(text, "utf-8")
        return read_bags(tmp_path / "bags.csv", **columns)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a.png,b c.PNG,3\nb c.PNG,a.png,7\n",
        "label,image2,image1\n3,b c.PNG,a.png\n7,a.png,b c.PNG\n",
        ",0,1,2\n0,a.png,b c.PNG,3\n1,b c.PNG,a.png,7\n",
        "l,r,label\na.png,b c.PNG,3\nl,r,label\nb c.PNG,a.png,7\n",
        '"label" "l" "r"\n"1" 3 "a.png" "b c.PNG"\n"2" 7 "b c.PNG" "a.png"\n',
        "bags,image1,label1,image2,label2,sum\n1,a.png,1,b c.PNG,2,3E+00\n2,b c.PNG,2,a.png,5,7\n",
        "\ufeffMy bags\n\nID;Left;Right;Label\r\n1;a.png;b c.PNG;3.0\r\n;;;\r\n2;b c.PNG;a.png; 7\r\n",
        'sum\tx1\tx2\tnote\n3\t"a.png"\tb c.PNG\tfine\n7\tb c.PNG\t.\\a.png\t\n',
    ],
)
def test_a_table_as_people_save_it(table, text):
    bags = table(text)
    assert (bags.x.shape, bags.x[:, :, 0, 0].tolist(), bags.s.tolist()) == (
        (2, 2, 2, 3),
        [[10, 20], [20, 10]],
        [[3], [7]],
    )


def test_options_choose_the_columns(table):
    bags = table("sum,total,left,right,preview\n9,3,a.png,b c.PNG,big.png\n", label="total", images=["right", "left"])
    assert (bags.x[:, :, 0, 0].tolist(), bags.s.tolist()) == ([[20, 10]], [[3]])
    assert table("3,a.png\n4,a.png\n", label=1).s.tolist() == [[3], [4]]


def test_candidates_and_unequal_bags(table):
    bags = table("a.png,a.png,3 4\na.png,,5\n")
    assert (bags.s.tolist(), bags.lengths.tolist()) == ([[3, 4], [5, 5]], [2, 1])
    assert table("a.png;1\xa0200\n").s.tolist() == [[1200]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a.png,3\nc.png,4", "line 2: cannot read c.png"),
        ("a.png,3\na.png,", "line 2 has no label"),
        ("a.png,3\na.png,three", "line 2: the label 'three' is not a number"),
        ("a.png,3\nbig.png,4", "line 2: image 1 is 4x4, but the first is 3x2"),
        ("1,a.png,3", "line 1: '1' is not the path of an image file; --label"),
        ("x,y,label\na.png,a.png,3\na.png,a,3", "line 3: 'a' is not the path"),
        ("x,y,sum,product\na.png,a.png,7,12", "'sum' or 'product' could be the column `label`"),
        ("x1,x2,preview,label\na.png,a.png,a.png,7", "'preview' may be no part of the bags"),
        ("l,r,id\na.png,a.png,7", "line 2 has no label"),
        ("x,label\na.png,7,3", "line 2 has more cells than the header"),
        ("bag,image,label\n1,a.png,7\n1,a.png,7", "lines 2 and 3 are both bag '1'"),
        (",l,r\n0,a.png,a.png\n1,a.png,a.png", "line 2 has no label"),
        ("a.pgn,3\na.png,4", "line 1 has the label 3, but no image"),
        ("a.png;3\na.png;1.000", "line 2: the point in 1.000 may set off thousands"),
        ("a.png,1.23457E+15", "a spreadsheet has rounded"),
        ("a.png;3,5", "may be one number or several"),
    ],
)
def test_a_bad_table_is_named_by_its_line(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text)


def test_idx_files_gzipped_or_not(tmp_path):
    images = bytes([0, 0, 8, 3]) + np.array([2, 1, 3], ">u4").tobytes() + bytes(range(6))
    labels = bytes([0, 0, 8, 1, 0, 0, 0, 2, 7, 9])
    for split in ("train", "t10k"):
        (tmp_path / f"{split}-images.idx3-ubyte").write_bytes(images)
        (tmp_path / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    (x, y), _ = read_mnist(tmp_path)
    assert (x.tolist(), y.tolist()) == ([[[0, 1, 2]], [[3, 4, 5]]], [7, 9])
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(images[:-1])
    with pytest.raises(InputError, match="promises the shape"):
        read_mnist(tmp_path)
