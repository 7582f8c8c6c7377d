import copy

import torch

from algebra.fit.training.optimiser import AdamW


def test_the_steps_are_those_of_torchs_class():
    torch.manual_seed(0)
    ours = torch.nn.ModuleList([torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)])
    theirs, inputs = copy.deepcopy(ours), torch.randn(5, 3)
    own, known = (
        AdamW([{"params": list(ours.parameters())}], 0.05, 0.1),
        torch.optim.AdamW(theirs.parameters(), 0.05, weight_decay=0.1),
    )
    for step in range(7):
        for layers, optimiser in ((ours, own), (theirs, known)):
            optimiser.zero_grad()
            layers[step % 3 == 0](inputs).square().sum().backward()
        own.step()
        known.step()
    assert all(torch.allclose(a, b, atol=1e-6) for a, b in zip(ours.parameters(), theirs.parameters(), strict=True))
