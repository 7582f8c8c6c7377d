"""Scene grounding on CLEVR, and a race against LTNtorch. One thread.

python -m benchmarks.scenes [groups] [free] [relations] [race] [choose] [--seeds 0 1 2 3 4] [--epochs N]

`choose` compares the defaults with their neighbours on the validation split, and neither learns from nor scores a scene
of the test split. The other parts learn from all the other scenes, and score those.
"""

import argparse
import functools
import itertools
import time

import numpy as np
import torch

from algebra import Apply, Neural
from algebra.fit.training.optimiser import OneCycle
from benchmarks.timing import data_folder, verdict
from instantiations import scenes
from instantiations.scenes import fitting
from instantiations.scenes.template import Thing

TARGETS = {
    "groups": {"attribute_accuracy": 0.985, "grounding_accuracy": 0.95},
    "free": {"balanced_accuracy": 0.95, "grounding_accuracy": 0.95},
    "relations": {"relation_accuracy": 0.98, "grounding_accuracy": 0.95},
}


CHOICES = {  # each changes one default; `steps` is a factor
    "the defaults": {},
    "half the learning rate": {"learning_rate": fitting.TRAINING.learning_rate / 2},
    "twice the learning rate": {"learning_rate": fitting.TRAINING.learning_rate * 2},
    "weight decay 0.01": {"weight_decay": 0.01},
    "contrast 0.15": {"contrast": 0.15},
    "contrast 0.6": {"contrast": 0.6},
    "contrast 0.95": {"contrast": 0.95},
    "no augmentation": {"augment": False},
    "half the steps": {"steps": 0.5},
}
SHORT_EPOCHS = {"groups": 24, "free": 24, "relations": 12}  # about a quarter of the default number of steps


@functools.cache
def split(pictured, name):
    """Scenes to learn from, and others to score on."""
    folder = data_folder() / "clevr"
    train = folder / "scenes" / "CLEVR_train_scenes_1000.json"
    if pictured:
        every = scenes.read_clevr(train, folder / "images")
        test, learning, validation = every[:67], every[67:200], every[200:]
    else:
        every, validation = scenes.read_clevr(train), scenes.read_clevr(train.with_name("CLEVR_val_scenes_500.json"))
        learning, test = every[:500], every[500:]
    if name == "validation":
        return learning, validation
    return scenes.Annotated([*learning, *validation], test.groups, test.relations), test


def described(kind, seen, seed):
    count = 5 if kind == "relations" else 20
    return scenes.describe(seen, count, relations=kind == "relations", groups=kind != "free", seed=seed)


def choose(seeds):
    """Short fits. A default gives way to a choice that is better by 0.005 in one column, and no worse in another."""
    print(f"\n| choice | {' | '.join(SHORT_EPOCHS)} |\n|---|---|---|---|")
    for name, change in CHOICES.items():
        cells = []
        for kind, epochs in SHORT_EPOCHS.items():
            (seen, unseen), options = split(kind != "relations", "validation"), dict(change)
            options["epochs"] = round(epochs * options.pop("steps", 1))
            models = (scenes.fit(described(kind, seen, seed), seed=seed, progress=False, **options) for seed in seeds)
            scores = (scenes.score(model, unseen[:200], 0)[next(iter(TARGETS[kind]))] for model in models)
            cells.append("" if kind == "relations" and "augment" in options else f"{np.mean(list(scores)):.4f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def accuracy(kind, seeds, **options):
    seen, unseen = split(kind != "relations", "test")
    print(f"\n| {kind}: seed | {' | '.join(TARGETS[kind])} | CPU s |\n|---|---|---|---|")
    rows = []
    for seed in seeds:
        descriptions, began = described(kind, seen, seed), time.process_time()
        model = scenes.fit(descriptions, seed=seed, progress=False, **options)
        seconds, scores = time.process_time() - began, scenes.score(model, unseen, 500 // len(unseen), seed)
        rows.append([scores[name] for name in TARGETS[kind]])
        print(f"| {seed} | {rows[-1][0]:.4f} | {rows[-1][1]:.4f} | {seconds:.0f} |", flush=True)
    means = zip(np.mean(rows, axis=0), TARGETS[kind].values(), strict=True)
    print(f"| mean | {' | '.join(f'{mean:.4f} ({goal}: {verdict(mean >= goal)})' for mean, goal in means)} | |")


def attribute_accuracy(network, unseen):
    objects = np.concatenate([scene.objects for scene in unseen])
    with torch.no_grad():
        said = network.eval()(Thing.column(objects, np.zeros((len(objects), 3))))
    return np.mean(
        [
            np.argmax([said[word].numpy() for word in words], 0)
            == np.argmax([np.concatenate([scene.facts[word] for scene in unseen]) for word in words], 0)
            for words in unseen.groups.values()
        ]
    )


def with_ltn(descriptions, unseen, epochs, seed):
    """(seconds, accuracy) after each epoch, for the same network, minibatches of scenes, optimiser and schedule.

    The network runs once for a minibatch, and its outputs enter as ready-made truth values. The logic is the one that
    LTNtorch recommends: stable product, and p-means for `exists` and for the knowledge base.
    """
    import ltn

    began, rng = time.process_time(), np.random.default_rng(seed)
    torch.manual_seed(seed)
    algebra = scenes.Template(descriptions.arities).algebra
    family = Neural(fitting.new_network(descriptions, seed=seed), exclusive=descriptions.groups)
    network = family.relax(algebra, list(algebra.symbols.values()))  # with the softmax over each group
    conjunction, satisfaction = ltn.Connective(ltn.fuzzy_ops.AndProd()), ltn.fuzzy_ops.SatAgg()
    exists = ltn.Quantifier(ltn.fuzzy_ops.AggregPMean(p=2), quantifier="e")
    things, said = Thing.column(descriptions.objects, descriptions.positions), {}
    for term, example in zip(descriptions.terms, descriptions.examples, strict=True):
        atoms = [t for t in term.subterms() if isinstance(t, Apply) and t.depth == 1]
        said.setdefault(example.objects, []).append([(atom.symbol.name, atom.args[0].name) for atom in atoms])
    listed, training, curve = list(said), fitting.TRAINING, []
    optimizer = torch.optim.AdamW(
        network.parameters(), training.learning_rate, weight_decay=training.weight_decay, fused=True
    )
    schedule = OneCycle(optimizer, epochs * (len(listed) // 8))
    for _ in range(epochs):
        batches = np.array_split(rng.permutation(len(listed)), len(listed) // 8)
        for batch in batches:
            members = [listed[number] for number in batch]
            truths, formulas = network.train()(things[list(itertools.chain(*members))]), []
            parts = {name: column.split([len(scene) for scene in members]) for name, column in truths.items()}
            for number, scene in enumerate(members):
                variables = [ltn.Variable(name, torch.arange(len(scene))) for name in "xy"]
                distinct = ltn.LTNObject(1 - torch.eye(len(scene)), ["x", "y"])
                for atoms in said[scene]:
                    literals = [ltn.LTNObject(parts[name][number], [variable]) for name, variable in atoms]
                    formulas.append(exists(variables, functools.reduce(conjunction, [*literals, distinct])))
            optimizer.zero_grad()
            (1 - satisfaction(*formulas)).backward()
            optimizer.step()
            schedule.step()
        paused = time.process_time()
        curve.append((paused - began, attribute_accuracy(network, unseen)))
        began += time.process_time() - paused
    return curve


def race(seed, epochs):
    """Ours is fitted afresh for more and more epochs, and the first whole fit that is as good counts."""
    seen, unseen = split(True, "test")
    descriptions = scenes.describe(seen, 20, seed=seed)
    scenes.fit(scenes.describe(seen[:10]), epochs=1, progress=False)  # neither side pays for imports
    curve = with_ltn(descriptions, unseen, epochs, seed)
    final = curve[-1][1]
    theirs = next(seconds for seconds, reached in curve if reached >= final)
    print(
        f"\nLTNtorch ends at {final:.4f} after {curve[-1][0]:.0f} s, and is first there at {theirs:.0f} s", flush=True
    )
    for count in (epochs // 4, epochs // 2, epochs):
        began = time.process_time()
        model = scenes.fit(descriptions, seed=seed, epochs=count, progress=False)
        seconds, reached = time.process_time() - began, attribute_accuracy(model.network, unseen)
        print(f"ours, {count} epochs: {reached:.4f} in {seconds:.1f} s", flush=True)
        if reached >= final:
            break
    print(f"ratio {theirs / seconds:.1f} (2: {verdict(reached >= final and theirs >= 2 * seconds)})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=[*TARGETS, "race"])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--race-epochs", type=int, default=16)
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for part in arguments.parts:
        if part == "race":
            race(arguments.seeds[0], arguments.race_epochs)
        elif part == "choose":
            choose(arguments.seeds)
        else:
            accuracy(part, arguments.seeds, epochs=arguments.epochs)
