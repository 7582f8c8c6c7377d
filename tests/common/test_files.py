"""The readers of text, keys, arrays and images that the instantiations share."""

import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from algebra import InputError, LimitError
from instantiations import collage
from instantiations.cli import main
from instantiations.common import files
from instantiations.common.images import read_rgb
from instantiations.miatt.masks import read_mask_folder

ELL = np.zeros((24, 32), bool)
ELL[4:12, 4:26] = ELL[4:20, 4:10] = True
GREY = np.where(ELL, 200, 0).astype(np.uint8)
ON_ITS_SIDE = Image.Exif()
ON_ITS_SIDE[274] = 6


def test_keys_have_any_case_and_others_are_passed_over():
    given = {"Term ": 1, "IMAGE": 2, "image_id": 3}
    assert files.fields(given, ("term", "image"), ("holds",)) == {"term": 1, "image": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"term": 1, "Term": 2}, "'term' stands twice"),
        ({"term": 1, "hold": 0}, "unknown key 'hold'; did you mean 'holds'"),
        ({"term": 1, "Label": 0}, "'Label' would have no effect"),
        ({"holds": 1}, '"term" is missing'),
        ([], "expected an object"),
    ],
)
def test_a_key_that_matters_is_not_passed_over(content, message):
    with pytest.raises(InputError, match=message):
        files.fields(content, ("term",), ("holds",), files.VERDICTS)


def test_windows_paths_in_json(tmp_path):
    (file := tmp_path / "e.json").write_text(r'["in\\a.png", "in\new.png"]')
    good, bad = files.read_json(file)
    assert files.beside(file, good) == tmp_path / "in" / "a.png"
    with pytest.raises(InputError, match="write a backslash in a path as /"):
        files.beside(file, bad)
    file.write_text(r'["in\a.png"]')
    with pytest.raises(InputError, match=r"column 5: .* write a backslash"):
        files.read_json(file)


def test_a_workbook_is_named_as_one(tmp_path):
    with pytest.raises(InputError, match="save its sheet as CSV"):
        files.read_text(tmp_path / "labels.XLSX")


def test_large_members_of_an_archive_are_mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_MAPPED_BYTES", 1000)
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 2000)
    x = np.asfortranarray(np.arange(600, dtype=">f8").reshape(20, 30))
    np.savez(tmp_path / "a.npz", s=[1, 2], x=x)
    read = files.read_arrays(tmp_path / "a.npz")
    assert isinstance(read["x"], np.memmap) and np.array_equal(read["x"], x) and read["s"].tolist() == [1, 2]
    np.savez_compressed(tmp_path / "b.npz", x=x)
    with pytest.raises(LimitError, match=r"b\.npz: it unpacks to 4,928 bytes"):
        files.read_arrays(tmp_path / "b.npz")
    np.savez(tmp_path / "c.npz", x=x.astype(object))
    with pytest.raises(InputError, match="Python objects"):
        files.read_arrays(tmp_path / "c.npz")
    with zipfile.ZipFile(tmp_path / "a.npz") as whole, zipfile.ZipFile(tmp_path / "d.npz", "w") as short:
        short.writestr("x.npy", whole.read("x.npy")[:-8])
    with pytest.raises(InputError, match="damaged"):
        files.read_arrays(tmp_path / "d.npz")


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("palette.gif", Image.fromarray(GREY), {}),
        ("cmyk.TIF", Image.fromarray(GREY).convert("CMYK"), {}),
        ("16.png", Image.fromarray(GREY * np.uint16(257)), {}),
        ("16.pgm", Image.fromarray(GREY * np.uint16(257)), {}),
        ("shares.tif", Image.fromarray(GREY / np.float32(255)), {}),
        ("turned.tif", Image.fromarray(np.rot90(GREY)), {"exif": ON_ITS_SIDE}),
        ("turned.png", Image.fromarray(np.rot90(GREY)), {"exif": ON_ITS_SIDE}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_image_is_the_same_however_it_is_stored(name, image, options, tmp_path):
    image.save(tmp_path / name, **options)
    assert np.array_equal(read_rgb(tmp_path / name), np.dstack([GREY] * 3))
    assert np.array_equal(*read_mask_folder(tmp_path).values(), ELL)


def test_an_image_that_cannot_be_read_in_full_says_so(tmp_path):
    Image.fromarray(GREY).save(file := tmp_path / "a.tif", save_all=True, append_images=[Image.fromarray(GREY)])
    with pytest.raises(InputError, match="several pages"):
        read_rgb(file)
    Image.fromarray(GREY * np.float32(-2)).save(file)
    with pytest.raises(InputError, match="values run from -400 to"):
        read_rgb(file)
    Image.fromarray(GREY * np.uint16(16)).save(file)
    with pytest.raises(InputError, match="uses 14 or fewer"):
        read_rgb(file)


def test_a_white_page_within_a_clear_margin_is_paper(tmp_path):
    def cover(grey, opaque):
        Image.fromarray(np.dstack([grey, 255 * opaque]).astype(np.uint8)).save(tmp_path / "a.png")
        return collage.read_picture(tmp_path / "a.png").cover

    page, touched, apart = np.zeros((3, *ELL.shape), bool)
    page[2:-2, 2:-2] = touched[4:-2, 4:-2] = apart[15:22, 15:30] = True
    for opaque in (page, touched):
        assert np.array_equal(cover(255 * (opaque & ~ELL), opaque), ELL)
    assert np.array_equal(cover(255 * ELL, ELL), ELL)  # white ink
    filling = np.roll(ELL, (1, 1), (0, 1)) & np.roll(ELL, (-1, -1), (0, 1)) & np.roll(ELL, (1, -1), (0, 1))
    assert np.array_equal(cover(255 * filling, ELL), ELL)  # with a dark outline
    for grey, opaque in ((255 * apart, ELL | apart), (255 * ELL, page)):
        with pytest.raises(InputError, match=r"a\.png: its white parts may be ink or paper"):
            cover(grey, opaque)


def test_files_that_belong_together_change_together(tmp_path):
    (first := tmp_path / "first").write_text("old")
    with pytest.raises(InputError, match=r"cannot write .*second"):
        files.write_together({first: b"new", tmp_path / "missing" / "second": b"new"})
    assert list(tmp_path.iterdir()) == [first] and first.read_text() == "old"


def test_files_that_belong_together_keep_their_modes(tmp_path):
    (private := tmp_path / "private").touch(0o600)
    files.write_together({private: b"new", tmp_path / "other": b"new"})
    assert private.stat().st_mode & 0o777 == 0o600 and private.read_bytes() == b"new"


def png_16(pixels):
    """Pillow writes no colours of 16 bits."""

    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    header = struct.pack(">IIBBBBB", *pixels.shape[1::-1], 16, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def pnm(pixels, white):
    return f"P{3 + pixels.ndim} 32 24 {white} ".encode() + pixels.astype(">u2").tobytes()


def test_deep_images_are_right_or_refused(tmp_path):
    colours, file = np.dstack([GREY] * 3), tmp_path / "image"
    twelve, sixteen = np.rint(colours * (4095 / 255)), colours * np.uint16(257)
    for content in (png_16(sixteen), pnm(sixteen, 65535), pnm(twelve, 4095), pnm(twelve[..., 0], 4095)):
        file.write_bytes(content)
        assert np.array_equal(read_rgb(file), colours)
    Image.fromarray(twelve[..., 0].astype(np.uint16)).save(file, "tiff", tiffinfo={281: 4095})
    assert np.array_equal(read_rgb(file), colours)
    for content in (png_16(twelve), pnm(twelve, 65535), pnm(twelve[..., 0], 65535), pnm(GREY, 65535)):
        file.write_bytes(content)
        with pytest.raises(InputError, match="uses 14 or fewer"):
            read_rgb(file)
    for kind in (np.float32, np.int32):
        Image.fromarray(GREY.astype(kind)).save(file, "tiff")
        with pytest.raises(InputError, match="white is unknown"):
            read_rgb(file)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_command_that_runs_out_of_memory_says_so(library, monkeypatch, capsys):
    monkeypatch.setattr("instantiations.cli.application", lambda *_, **__: __import__(library).empty(1 << 55))
    with pytest.raises(SystemExit) as ended:
        main([])
    assert ended.value.code == 2 and capsys.readouterr().err.startswith("error: out of memory")
