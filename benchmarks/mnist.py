"""The paper's protocol on MNIST through the command line: `python -m benchmarks.mnist [FIRST_SEED END_SEED]`."""

import json
import statistics
import sys

from benchmarks.timing import data_folder, talg, verdict


def main(first=0, end=20):
    if first == 0:
        seconds = statistics.median(talg("--help")[1] for _ in range(5))
        print(f"talg --help: {seconds:.2f} s ({verdict(seconds <= 0.3)})")
        output, seconds, _ = talg("mipll", "demo", "--json")
        accuracy = json.loads(output)["instance_accuracy"]
        print(f"embedded demo: {accuracy:.4f} in {seconds:.1f} s ({verdict(accuracy >= 0.95 and seconds <= 15)})")
    for operator in ("sum", "product"):
        options = ("mipll", "demo", "--json", "--data", data_folder() / "mnist", "--operator", operator)
        outputs, seconds, memory = zip(*(talg(*options, "--seed", seed) for seed in range(first, end)), strict=True)
        accuracy = [json.loads(output)["instance_accuracy"] for output in outputs]
        mean = statistics.mean(accuracy)
        met = mean >= 0.98 and min(accuracy) >= 0.97 and max(seconds) <= 30 and max(memory) < 1000
        print(
            f"{operator}: mean {mean:.4f}, least {min(accuracy):.4f}, median {statistics.median(seconds):.1f} s, "
            f"slowest {max(seconds):.1f} s, {max(memory):.0f} MB ({verdict(met)}); each seed: {accuracy}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
