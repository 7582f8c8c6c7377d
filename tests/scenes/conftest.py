import json

import numpy as np
import pytest
from PIL import Image

from instantiations import scenes

GROUPS = {"color": ["red", "green", "blue"], "shape": ["cube", "ball"]}


@pytest.fixture(scope="session")
def world():
    """Makes scenes of noisy vectors that mix five grouped words and `shiny`, placed on a line."""

    def make(count, seed=0):
        rng, mixing, found = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(6, 8)), []
        for n in rng.integers(2, 5, count):
            kinds = np.stack([rng.choice(words, n) for words in GROUPS.values()])
            facts = {word: (kinds == word).any(axis=0) for words in GROUPS.values() for word in words}
            facts["shiny"] = rng.random(n) < 0.4
            objects = np.stack(list(facts.values()), axis=1) @ mixing + 0.05 * rng.normal(size=(n, 8))
            places = rng.permutation(6)[:n]
            facts["left"], facts["right"] = places[:, None] < places, places[:, None] > places
            found.append(scenes.Scene(objects.astype(np.float32), places[:, None].astype(np.float32), facts))
        return scenes.Annotated(found, GROUPS, ("left", "right"))

    return make


@pytest.fixture(scope="session")
def model(world):
    return scenes.fit(scenes.describe(world(64), 8, relations=True), epochs=30)


@pytest.fixture
def clevr_file(tmp_path):
    """Two scenes in the official format, of which the second has its image in `tmp_path`."""
    common = {"size": "large", "material": "metal", "shape": "cube"}
    objects = [
        {**common, "color": color, "3d_coords": [x / 100, 0, 0.7], "pixel_coords": [x, 160, 11.0]}
        for color, x in (("red", 100), ("blue", 400))
    ]
    relationships = {"left": [[], [0]], "right": [[1], []], "front": [[], []], "behind": [[], []]}
    records = [
        {"image_index": n, "image_filename": f"CLEVR_{n}.png", "objects": objects, "relationships": relationships}
        for n in (4, 7)
    ]
    image = Image.new("RGB", (480, 320), "red")
    image.paste("blue", (240, 0, 480, 320))
    image.save(tmp_path / "CLEVR_7.png")
    (tmp_path / "clevr.json").write_text(json.dumps({"info": {}, "scenes": records}))
    return tmp_path / "clevr.json"
