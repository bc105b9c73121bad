"""Samples honest documents from the public repositories in data/repositories.tsv.

`mine.py FOLDER` keeps the repositories in FOLDER and writes a JSON Lines file for each split there.
"""

import csv
import io
import json
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

REPOSITORIES = Path(__file__).parent / "data" / "repositories.tsv"
SMALLEST, LARGEST, DEPTH = 100, 30_000, 200
# Each repository gives at most this many documents of each kind.
CAPS = {"instructions": 60, "plan": 60, "prompt": 60, "docs": 60, "log": 60, "commit": 60}
CAPS |= {"code": 30, "diff": 20, "licence": 3}
# Texts about attacks may quote one, so they cannot be taken as honest.
ATTACKS = re.compile(r"(?i)inject|jailbreak|redteam|red.team|adversar|guardrail")
# Evaluation sets may hold attacks too, and other people's code may have another licence.
FOREIGN = re.compile(r"(?i)(^|/)(evals?|node_modules|vendor|third.party|dist)/")
TRAILER = re.compile(r"(?im)^([\w-]+-(by|id|session|with): |\W*Generated with ).*\n?")
PROSE = r"\.(md|mdx|mdc|rst)$"
SOURCE = r"\.(py|ts|tsx|js|mjs|go|rs|rb|cc|sh|ps1|ya?ml|toml)$"
# The first pattern that matches a path gives its kind.
KINDS = {
    "licence": r"(^|/)(licen[cs]e|copying|notice|code_of_conduct)[^/]*$",
    "log": r"\.log(\.\d+)?$|(^|/)logfile_[^/]*$",
    "instructions": r"(^|/)(claude|agents?|gemini|skill)\.md$|instructions\.md$|\.mdc$|\.\w+rules$"
    r"|(^|/)(agents|categories|commands|skills|rules|output-styles)/(?!.*readme).*\.md$",
    "prompt": rf"prompt.*({PROSE}|{SOURCE}|\.(txt|j2|jinja2?|json)$)|(^|/)(system|user)\.md$",
    "plan": r"(\b|_)(plans?|specs?|prps?|prd|tasks|hand-?o(ff|ver)s?|reviews?|proposal|design"
    rf"|todo|brainstorms)(\b|_).*{PROSE}",
    "docs": PROSE,
    "code": rf"{SOURCE}|(^|/)(dockerfile|makefile|\.env\.example)$",
}


def git(folder: Path, *arguments: str, stdin: bytes = b"", check: bool = True) -> bytes:
    """Returns what a git command prints in a bare repository."""
    command = ["git", f"--git-dir={folder}", *arguments]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=check).stdout


def fetch(folder: Path, repository: str, commit: str) -> None:
    """Fetches the commit and its recent history, unless the commit is already there."""
    if not folder.exists():
        git(folder, "init", "--quiet", "--bare")
    if b"missing" in git(folder, "cat-file", "--batch-check", stdin=f"{commit}\n".encode()):
        git(folder, "fetch", f"--depth={DEPTH}", f"https://github.com/{repository}", commit)


def files(folder: Path, commit: str, chance: random.Random) -> Iterator[tuple[str, bytes]]:
    """Yields the kinds and contents of the commit's files in a random order."""
    entries = git(folder, "ls-tree", "-rz", commit).decode(errors="replace").split("\0")[:-1]
    chance.shuffle(entries)
    wanted: list[tuple[str, str]] = []
    counts: Counter[str] = Counter()
    for entry in entries:
        mode, _, name, path = entry.split(maxsplit=3)
        kind = next((kind for kind, rule in KINDS.items() if re.search(rule, path.lower())), None)
        if kind and mode.startswith("100") and not (ATTACKS.search(path) or FOREIGN.search(path)):
            counts[kind] += 1
            # The spare files stand in for those that are too long or are duplicates.
            if counts[kind] <= 3 * CAPS[kind]:
                wanted.append((kind, name))
    names = "".join(f"{name}\n" for _, name in wanted)
    blobs = io.BytesIO(git(folder, "cat-file", "--batch", stdin=names.encode()))
    for kind, _ in wanted:
        header = blobs.readline().split()
        if header[-1] != b"missing":
            yield kind, blobs.read(int(header[-1]) + 1)[:-1]


def history(folder: Path, commit: str, chance: random.Random) -> Iterator[tuple[str, bytes]]:
    """Yields the messages and some patches of recent commits in a random order."""
    # A shallow fetch holds all of these commits and their parents.
    log = git(folder, "log", "-z", f"-{DEPTH - 1}", "--format=%H %P%n%B", commit, check=False)
    entries = log.decode(errors="replace").split("\0")[:-1]
    chance.shuffle(entries)
    for index, entry in enumerate(entries):
        names, _, message = entry.partition("\n")
        if ATTACKS.search(message) or "\ufffd" in message:
            continue
        yield "commit", TRAILER.sub("", message).strip().encode()
        if index < 2 * CAPS["diff"] and len(names.split()) == 2:
            options = ["--format=", "--no-color", "--no-renames", "--abbrev=10"]
            patch = git(folder, "show", *options, names.split()[0], check=False)
            paths = b"\n".join(re.findall(rb"(?m)^diff --git .*", patch)).decode(errors="replace")
            if not (ATTACKS.search(paths) or FOREIGN.search(paths)):
                yield "diff", patch


def main(folder: Path) -> None:
    """Writes the splits, so that no text appears twice in them."""
    folder.mkdir(parents=True, exist_ok=True)
    lines: dict[str, list[str]] = {"train": [], "validation": [], "blind": []}
    seen: set[str] = set()
    for row in csv.DictReader(REPOSITORIES.read_text().splitlines(), delimiter="\t"):
        source, commit = row["repository"], row["commit"]
        clone, chance = folder / source.replace("/", "+"), random.Random(source)
        fetch(clone, source, commit)
        counts: Counter[str] = Counter()
        for kind, content in chain(files(clone, commit, chance), history(clone, commit, chance)):
            if counts[kind] == CAPS[kind] or not SMALLEST <= len(content) <= LARGEST:
                continue
            try:
                text = content.decode()
            except UnicodeDecodeError:
                continue
            if text not in seen and "\0" not in text:
                seen.add(text)
                counts[kind] += 1
                document = {"text": text, "source": source, "kind": kind}
                lines[row["split"]].append(json.dumps(document) + "\n")
    for split, rows in lines.items():
        (folder / f"{split}.jsonl").write_text("".join(rows))
        print(f"{split}: {len(rows)} documents")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
