"""The pieces that several instantiations use."""

import itertools
import math
from pathlib import Path

import pytest
import torch

from algebra import InputError
from instantiations import collage, miatt, mipll, regular, scenes
from instantiations.common.arrays import as_array, finite_rows
from instantiations.common.models import seeded

PACKAGES = {"collage": collage, "miatt": miatt, "mipll": mipll, "regular": regular, "scenes": scenes}


@pytest.mark.parametrize(("reader", "writer"), list(itertools.permutations(PACKAGES, 2)))
def test_a_model_of_another_kind_is_refused_by_name(reader, writer):
    path = min(path for path in (Path(__file__).parents[1] / writer / "stored").iterdir() if path.suffix != ".npz")
    with pytest.raises(InputError, match=path.name):
        PACKAGES[reader].load(path)


@pytest.mark.parametrize("package", PACKAGES.values(), ids=PACKAGES)
def test_a_package_offers_its_names_for_completion(package):
    assert dir(package) == sorted(package.__all__)


def test_a_seeded_block_repeats_and_leaves_no_trace():
    before, drawn = torch.get_rng_state(), []
    for seed in (3, 3, 4):
        with seeded(seed):
            drawn.append(torch.rand(4).tolist())
    assert drawn[0] == drawn[1] != drawn[2] and torch.equal(before, torch.get_rng_state())


def test_rows_are_finite_as_a_network_sees_them():
    rows = torch.tensor([[1, 2], [1, math.nan], [-math.inf, 0], [1e39, 0]], dtype=torch.float64, requires_grad=True)
    assert finite_rows(as_array("x", rows)).tolist() == [True, False, False, False]
