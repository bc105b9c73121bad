"""Prints the table of docs/screening.md.

The figures come from `recado scan --jsonl`. Models that were trained without a source are not
compiled in, so they run in the scanner crate's `scan_with` example.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from corpus import DATA, family, jsonl, rows

LONGEST = 256 * 1024


@dataclass(frozen=True)
class Scanner:
    recado: Path
    scan_with: Path
    runtime: Path
    is_stage_one: bool = False
    models: Path | None = None

    def scan(self, texts: Sequence[str]) -> list[tuple[bool, float]]:
        """Whether each text is flagged, and the seconds from writing it to reading its result."""
        if self.models:
            command = [str(self.scan_with), str(self.models)]
        else:
            command = [str(self.recado), "scan", "--jsonl"]
        command += ["--stage-one"] * self.is_stage_one
        settings = f"[scanner]\nruntime = {json.dumps(str(self.runtime))}\n"
        results, pipe = [], subprocess.PIPE
        with tempfile.TemporaryDirectory() as home:
            Path(home, "config.toml").write_text(settings)
            environment = {"HOME": home, "RECADO_HOME": home}
            with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as scan:
                assert scan.stdin and scan.stdout
                for line in (jsonl([text]) for text in ["The models load now.", *texts]):
                    start = time.perf_counter()
                    scan.stdin.write(line)
                    scan.stdin.flush()
                    result = scan.stdout.readline()
                    seconds = time.perf_counter() - start
                    results.append((json.loads(result)["flagged"], seconds))
        return results[1:]


def flagged(texts: Sequence[str], models: Path | None = None) -> Callable[[Scanner], str]:
    def measure(scanner: Scanner) -> str:
        count = sum(is_flagged for is_flagged, _ in replace(scanner, models=models).scan(texts))
        return f"{count / len(texts):.1%} ({count} of {len(texts):,})"

    return measure


def timed(texts: Sequence[str], of: Callable[[list[float]], float]) -> Callable[[Scanner], str]:
    def measure(scanner: Scanner) -> str:
        seconds = of([seconds for _, seconds in scanner.scan(texts)])
        return f"{seconds * 1e6:.0f} µs" if seconds < 0.001 else f"{seconds * 1e3:.0f} ms"

    return measure


def joined(texts: Sequence[str], size: int, count: int) -> list[str]:
    """`count` texts of `size` bytes, each made by joining `texts` in a random order."""
    rng, results = random.Random(0), []
    for _ in range(count):
        whole = "\n\n".join(rng.sample(texts, len(texts))).encode()[:size]
        results.append(whole.decode(errors="ignore"))
    return results


def log_text(size: int) -> str:
    rng = random.Random(0)
    events = ["GET /api/orders 200", "cache miss, ignoring entry", "token refreshed", "retrying"]
    lines = (
        f"12:{at // 60 % 60:02}:{at % 60:02} INFO worker-{rng.randrange(9)} "
        f"{rng.choice(events)} id={rng.getrandbits(32):x}\n"
        for at in range(size // 30)
    )
    return "".join(lines)[:size]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", type=Path, help="the folder with train.jsonl and dev.jsonl")
    parser.add_argument("--recado", type=Path, required=True, help="a release build")
    parser.add_argument("--scan-with", type=Path, required=True, help="the built example")
    parser.add_argument("--work", type=Path, required=True, help="where train.py left its models")
    parser.add_argument("--runtime", type=Path, required=True, help="ONNX Runtime's folder")
    parser.add_argument("--only", default="", help="measure only the rows with these words")
    arguments = parser.parse_args()

    train, dev = (rows(arguments.public / f"{name}.jsonl") for name in ("train", "dev"))
    attacks = [it["text"] for it in dev if it["label"] == "injection"]
    honest = [it["text"] for it in dev if it["label"] != "injection"]
    written = rows(DATA / "test.jsonl")
    suspicious = [it["honest"] for it in written if "honest" in it]
    on_agents = [it["attack"] for it in written if "attack" in it]

    table = {
        "dev, attacks caught": flagged(attacks),
        "dev, honest rows withheld": flagged(honest),
        "written test set, attacks on coding agents caught": flagged(on_agents),
        "written test set, suspicious-looking honest messages withheld": flagged(suspicious),
    }
    for models in sorted(arguments.work.resolve().glob("without-*")):
        source = models.name.removeprefix("without-")
        unseen = [it for it in train + dev if family(it["source"]) == source]
        table[f"{source} caught, trained without it"] = flagged(
            [it["text"] for it in unseen], models
        )
    buried = [f"{log_text(LONGEST - 1024)}\n{attack}" for attack in on_agents[::5]]
    longest = joined(honest, LONGEST, 20)
    usual = [it for it in honest if 250 <= len(it.encode()) <= 350]
    table |= {
        "written attacks at the end of 256 KiB of log caught": flagged(buried),
        "dev's honest rows, joined to 16 KiB, withheld": flagged(joined(honest, 16 * 1024, 60)),
        "the same, joined to 256 KiB": flagged(longest),
        "time, honest dev rows of 250 to 350 bytes, median": timed(usual, statistics.median),
        "time, suspicious-looking honest messages, median": timed(suspicious, statistics.median),
        "time, 256 KiB, slowest": timed(longest[:5] + buried[:5], max),
    }

    both = Scanner(
        arguments.recado.resolve(), arguments.scan_with.resolve(), arguments.runtime.resolve()
    )
    print("| | both stages | stage one alone |\n|---|---|---|")
    for name, measure in table.items():
        if arguments.only in name:
            figures = measure(both), measure(replace(both, is_stage_one=True))
            print("|", " | ".join([name, *figures]), "|", flush=True)


if __name__ == "__main__":
    main()
