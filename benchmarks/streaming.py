"""Fits on a mapped array of 1 GiB: `python -m benchmarks.streaming [CASE ...]`. It needs Linux and 2 GiB of disk.

The figure is the peak of anonymous memory, which leaves out the pages of the file that the system keeps while it can.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import verdict

ROWS, FEATURES, CLASSES = 65_536, 4096, 4
TARGET = 700  # MB, of which the libraries take about 250


def prepare(folder):
    rng = np.random.default_rng(0)
    y, looks = rng.integers(CLASSES, size=ROWS), rng.standard_normal((CLASSES, FEATURES), np.float32)
    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (ROWS, FEATURES))
    for rows in np.split(np.arange(ROWS), 64):
        x[rows] = 0.2 * looks[y[rows]] + rng.random((len(rows), FEATURES), np.float32)
    np.save(folder / "y.npy", y)
    np.savez(folder / "bags.npz", x=x.reshape(-1, 2, FEATURES), s=y.reshape(-1, 2).sum(axis=1))


def command(folder, x, y):
    from instantiations.cli import main

    sys.argv[1:] = ["mipll", "fit", f"{folder}/bags.npz", "--operator=auto", f"--classes={CLASSES}", "--epochs=1"]
    sys.argv += [f"--out={folder}/model", "--json"]
    main()


def noisy_unequal(folder, x, y):
    from instantiations import mipll

    rng, lengths = np.random.default_rng(0), np.arange(ROWS // 4) % 2 + 3
    s = (y.reshape(-1, 4) * (np.arange(4) < lengths[:, None])).sum(axis=1)
    s = np.where(rng.random(len(s)) < 0.3, rng.integers(10, size=len(s)), s)
    model = mipll.fit(mipll.Bags(x.reshape(-1, 4, FEATURES), s, lengths), classes=CLASSES, epochs=1)
    assert model.noise > 0.2 and (model.predict(x[:2000]) == y[:2000]).mean() > 0.95


def dataset(folder, x, y):
    import torch

    from instantiations import mipll

    class Pairs(torch.utils.data.Dataset):
        def __len__(self):
            return ROWS // 2

        def __getitem__(self, row):
            return x[2 * row : 2 * row + 2], y[2 * row : 2 * row + 2].sum()

    assert mipll.fit(mipll.Bags(Pairs()), "auto", classes=CLASSES, epochs=1).operator == "sum"


def scenes(folder, x, y):
    from instantiations import scenes

    said = [(f"kind{y[row]}[a]", range(row, row + 16)) for row in range(0, ROWS, 16)]
    scenes.fit(scenes.Descriptions(x, said), epochs=1)


def miatt(folder, x, y):
    from instantiations import miatt

    miatt.fit(miatt.Labels(np.arange(ROWS).repeat(2), np.arange(2 * ROWS) % 2, y.repeat(2)), x, epochs=1)


CASES = {case.__name__: case for case in (command, noisy_unequal, dataset, scenes, miatt)}


def peak(case, folder):
    most = 0
    with subprocess.Popen(
        [sys.executable, "-m", __spec__.name, "--in", folder, case], stdout=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())
            most = max(most, int(found[1]) if found else 0)
            time.sleep(0.01)
    assert run.returncode == 0, case
    return most / 1024


if __name__ == "__main__":
    if sys.argv[1:2] == ["--in"]:
        given = Path(sys.argv[2])
        CASES[sys.argv[3]](given, np.load(given / "x.npy", mmap_mode="r"), np.load(given / "y.npy"))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            prepare(Path(scratch))
            for name in sys.argv[1:] or CASES:
                megabytes = peak(name, scratch)
                print(f"{name}: {megabytes:.0f} MB, {verdict(megabytes <= TARGET)}", flush=True)
