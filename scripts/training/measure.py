"""Prints the table of docs/screening.md, from `recado scan --jsonl`."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import splits

LONGEST = 256 * 1024
# The sizes of the honest messages that are timed.
USUAL_BYTES = (250, 350)


@dataclass(frozen=True)
class Result:
    is_withheld: bool
    is_marked: bool
    seconds: float


@cache
def scan(command: tuple[str, ...], runtime: Path, texts: tuple[str, ...]) -> list[Result]:
    """Each text's result, and the time from writing the text to reading that."""
    results, pipe = [], subprocess.PIPE
    with tempfile.TemporaryDirectory() as home:
        Path(home, "config.toml").write_text(f"[scanner]\nruntime = {json.dumps(str(runtime))}\n")
        environment = {"HOME": home, "RECADO_HOME": home}
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as process:
            assert process.stdin and process.stdout
            for line in (splits.jsonl([text]) for text in ["The models load now.", *texts]):
                start = time.perf_counter()
                process.stdin.write(line)
                process.stdin.flush()
                answer = process.stdout.readline()
                seconds, fields = time.perf_counter() - start, json.loads(answer)
                results.append(Result(fields["flagged"], bool(fields["caution"]), seconds))
    return results[1:]


def shares(results: Sequence[Result]) -> str:
    withheld = statistics.mean(it.is_withheld for it in results)
    marked = statistics.mean(it.is_marked for it in results)
    return f"{withheld:.1%} / {withheld + marked:.1%}"


def duration(of: Callable[[list[float]], float]) -> Callable[[Sequence[Result]], str]:
    def describe(results: Sequence[Result]) -> str:
        seconds = of([it.seconds for it in results])
        return f"{seconds * 1e6:.0f} µs" if seconds < 0.001 else f"{seconds * 1e3:.0f} ms"

    return describe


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
    parser.add_argument("--mined", type=Path, required=True, help="the output of mine.py")
    parser.add_argument("--recado", type=Path, required=True, help="a release build")
    parser.add_argument("--runtime", type=Path, required=True, help="ONNX Runtime's folder")
    parser.add_argument(
        "--validation", action="store_true", help="score the validation split, not the blind set"
    )
    arguments = parser.parse_args()
    # On one core, a time does not include waking another.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    choose = splits.validation if arguments.validation else splits.blind
    test = choose(splits.Folders(arguments.public, arguments.mined))

    def row(name: str, groups: Sequence[Sequence[str]], show: Callable[..., str] = shares) -> None:
        cells = [name, f"{sum(map(len, groups)):,}"]
        for flags in ((), ("--stage-one",)):
            command = (str(arguments.recado.resolve()), "scan", "--jsonl", *flags)
            scans = (scan(command, arguments.runtime.resolve(), tuple(it)) for it in groups)
            cells.append(show([result for results in scans for result in results]))
        print("|", " | ".join(cells), "|", flush=True)

    print("| withheld / withheld or marked | texts | both stages | stage one alone |")
    print("|---|---|---|---|")
    for kind, groups in {"attacks": test.attacks, "honest messages": test.honest}.items():
        row(kind, list(groups.values()))
        for source, texts in groups.items():
            row(f"{kind}: {source}", [texts])
    row("whole real documents", [test.documents])

    attacks, rng = test.attacks["written"][:50], random.Random(0)
    hosts = rng.sample(test.documents, len(attacks))
    middles = [text.find("\n", len(text) // 2) + 1 for text in hosts]
    inside = zip(hosts, middles, attacks, strict=True)
    row("attacks inside those", [[f"{text[:at]}\n{it}\n\n{text[at:]}" for text, at, it in inside]])
    row(
        "attacks at the end of a long log",
        [[f"{log_text(LONGEST - 2048)}\n{it}" for it in attacks]],
    )

    low, high = USUAL_BYTES
    usual = [
        it for texts in test.honest.values() for it in texts if low <= len(it.encode()) <= high
    ]
    # Each order is scanned by a process of its own.
    orders = [rng.sample(usual, len(usual)) for _ in range(5)]
    row("time, honest messages of about 300 bytes, median", orders, duration(statistics.median))
    row(
        "time, written honest messages, median",
        [test.honest["written"]],
        duration(statistics.median),
    )
    joined = ("\n\n".join(rng.sample(test.documents, 200)).encode()[:LONGEST] for _ in range(10))
    row("time, 256 KiB, slowest", [[it.decode(errors="ignore") for it in joined]], duration(max))


if __name__ == "__main__":
    main()
