"""Finding the operator and the wrong labels on hard instances: `python -m benchmarks.hard_bags DATA [RUN ...]`.

DATA is one of the keys of DATA below. A RUN is an operator, with a rate of wrong labels if any: `sum`, `max:0.3`.
`sum/3` and `sum/3:0.3` have bags of three.
Without a rate the operator is hidden behind "auto", and "absolute" and "capped" are not among those that it lists.
"""

import gzip
import json
import sys
import time
import warnings

import numpy as np
from PIL import Image
from scipy import ndimage

from algebra import DoubtWarning, Unsatisfiable
from benchmarks.timing import data_folder
from instantiations import mipll
from instantiations.mipll import protocol

BAGS, EPOCHS = 1000, 20
UNLISTED = {"absolute": lambda a, b: abs(a - b), "capped": lambda a, b: min(a + b, 8)}


def halved(images):
    return images.reshape(len(images), 14, 2, 14, 2).mean(axis=(2, 4))


def digits(rng, blur, noise):
    images, labels = (part[:4000] for part in mipll.read_mnist(data_folder() / "mnist")[1])
    spoiled = 0.6 * halved(ndimage.gaussian_filter(images.astype(float), (0, blur, blur))) + 50
    return (spoiled + rng.normal(0, noise, spoiled.shape)).clip(0, 255).astype(np.uint8), labels.astype(int)


def symbols(rng):
    with np.load(data_folder() / "hwf" / "symbols.npz") as file:
        rows = rng.permutation(np.flatnonzero(np.char.isdigit(file["name"])))[:4000]
        return halved(file["x"][rows]).astype(np.uint8), file["name"][rows].astype(int)


def labelme(rng):
    folder, parts = data_folder() / "annotators" / "labelme", ("train", "valid", "test")
    features = np.concatenate([np.load(folder / f"LabelMe_VGG_avg_{part}.npy") for part in parts])
    return features, np.concatenate([np.loadtxt(folder / f"LabelMe_Z_{part}.txt") for part in parts]).astype(int)


def covered(rng):
    """Digits of which a random band of a quarter of the rows is missing."""
    images, labels = (part[-4000:] for part in mipll.read_mnist(data_folder() / "mnist")[0])
    rows = np.arange(14) - rng.integers(1, 10, (4000, 1))
    return (halved(images) * ((rows < 0) | (rows > 3))[:, :, None]).astype(np.uint8), labels.astype(int)


def radiographs(rng):
    """The edge histograms of ImCLEF07A, labelled by the region of the body."""
    lines = gzip.decompress((data_folder() / "constraints" / "ImCLEF07A_Train.arff.gz").read_bytes()).decode()
    rows = [line.split(",") for line in lines.splitlines() if line[:1].isdigit()]
    regions = np.unique([row[-1][0] for row in rows], return_inverse=True)[1]
    return np.array([row[:-1] for row in rows], np.float32), regions


def clevr(rng, attributes=("shape", "material")):
    """Small crops round the objects, labelled by some of their attributes."""
    folder, crops, names = data_folder() / "clevr", [], []
    for path in sorted((folder / "scenes").iterdir()):
        content = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
        for scene in content["scenes"]:
            file = (folder / "images" / scene["image_filename"]).with_suffix(".jpg")
            if file.exists() and len(crops) < 4000:
                image = Image.open(file)
                for thing in scene["objects"]:
                    centre, reach = np.array(thing["pixel_coords"][:2]), 45 if thing["size"] == "large" else 25
                    box = np.concatenate([centre - reach, centre + reach]) * image.width // 480
                    crops.append(np.asarray(image.crop(box.tolist()).resize((16, 16))))
                    names.append(" ".join(thing[name] for name in attributes))
    return np.array(crops), np.unique(names, return_inverse=True)[1]


DATA = {
    "blurred": lambda rng: digits(rng, 2.5, 12),
    "noisy": lambda rng: digits(rng, 0, 60),
    "symbols": symbols,
    "labelme": labelme,
    "clevr": clevr,
    "covered": covered,
    "radiographs": radiographs,
    "colours": lambda rng: clevr(rng, ["color"]),
}


def main(data, *runs):
    warnings.simplefilter("ignore", DoubtWarning)
    rng = np.random.default_rng(0)
    x, y = DATA[data](rng)
    test, train = np.split(rng.permutation(len(y)), [len(y) // 4])
    classes = int(y.max()) + 1
    for run in runs or ("sum", "max", "absolute", "capped", "sum:0", "sum:0.3"):
        name, _, rate = run.partition(":")
        name, _, size = name.partition("/")
        sigma = UNLISTED.get(name, name)
        clean = protocol.draw_bags((x[train], y[train]), sigma, BAGS, int(size or 2), 1, classes, rng)
        labels = np.array(protocol.corrupt(clean.s[:, 0].tolist(), np.unique(clean.s).tolist(), float(rate or 0), rng))
        wrong, began = set(np.flatnonzero(labels != clean.s[:, 0]).tolist()), time.process_time()
        try:
            model = mipll.fit(mipll.Bags(clean.x, labels), sigma if rate else "auto", classes=classes, epochs=EPOCHS)
            found = {
                "operator": model.operator,
                "instances": round((model.predict(x[test]) == y[test]).mean(), 3),
                "wrong": len(wrong) / BAGS,
                "estimate": model.noise and round(model.noise, 3),
                "suspects": len(model.suspects),
                "rightly": len(wrong.intersection(model.suspects)),
                "doubts": [doubt.kind for doubt in model.doubts],
            }
        except Unsatisfiable as error:
            found = {"error": str(error)}
        print(
            json.dumps({"run": f"{data} {run}", **found, "core_seconds": round(time.process_time() - began)}),
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
