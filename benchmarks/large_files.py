"""Each text reader on large files under a 2 GB cap: `python -m benchmarks.large_files [MEGABYTES ...]`.

Memory must follow the file's size, and a file that does not fit must end in a `LimitError`.
"""

import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from algebra import LimitError
from benchmarks.timing import verdict
from instantiations import miatt, regular, scenes

CAP = 2 * 10**9


def word(n):
    return f"{n * 2_654_435_761 % 2**30:030b}"


def accepts(n):
    return json.dumps({"term": "accept[w]" if n % 2 else "~accept[w]", "objects": [word(n)]})


SCENE = '{{"formula": "red[x] & left[x, y]", "objects": [{}, {}, 99]}}'
FILES = {  # the reader, and the text before, in, between and after the entries
    "words.csv": (lambda: regular.read_examples, "word,label\n", lambda n: f"{word(n)},{n % 2}", "\n", ""),
    "words.jsonl": (lambda: regular.read_examples, "", accepts, "\n", ""),
    "abbadingo.txt": (lambda: regular.read_examples, "{} 2\n", lambda n: f"{n % 2} 30 {' '.join(word(n))}", "\n", ""),
    "labels.csv": (
        lambda: miatt.read_labels,
        "item,worker,label\n",
        lambda n: f"item{n // 5},worker{n % 997},{n * n % 7}",
        "\n",
        "",
    ),
    "scenes.json": (
        lambda: scenes.read_examples,
        '{"objects": "objects.npy", "examples": [',
        lambda n: SCENE.format(n % 50, 50 + n % 49),
        ",\n",
        "]}",
    ),
}


def write(path, size):
    _, before, entry, between, after = FILES[path.name]
    count = size // len(entry(size // 30) + between)
    with path.open("w") as file:
        file.write(before.replace("{}", str(count)) + entry(0))
        file.writelines(between + entry(n) for n in range(1, count))
        file.write(after)
    np.save(path.parent / "objects.npy", np.eye(100, 4))


def read(path):
    """In a process of its own."""
    reader = FILES[path.name][0]()
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    before, began, outcome = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time(), "read"
    try:
        reader(path)
    except LimitError:
        outcome = "refused"
    memory = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024
    print(f"{outcome} | {time.process_time() - began:.1f} | {memory / 1e6:,.0f}")


def main(arguments):
    names, sizes = [a for a in arguments if a in FILES] or FILES, [int(a) for a in arguments if a not in FILES]
    missed = 0
    print("| file | MB | outcome | CPU seconds | MB of memory | |\n|---|---|---|---|---|---|")
    for name, size in itertools.product(names, sizes or (10, 100)):
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder) / name, size * 10**6)
            code = f"from benchmarks.large_files import *; read(Path({str(path)!r}))"
            done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
        missed += bool(done.returncode)
        found = done.stdout.strip() or f"{done.stderr.strip().splitlines()[-1:]} | |"
        print(f"| {name} | {size} | {found} | {verdict(not done.returncode)} |", flush=True)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main(sys.argv[1:])
