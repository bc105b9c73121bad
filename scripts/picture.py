"""Plays `recado demo` in a private tmux, and draws one moment of it as SVG."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from pathlib import Path

COLUMNS, ROWS = 122, 26
# The moment: the asker has read its delegate's question.
MOMENT = "ask: How many attempts"
PATIENCE_SECONDS = 120
# A path in the agents' home, which is a temporary folder; and the rule that may follow it.
AT_HOME = re.compile(r"(/tmp/recado-demo-\w+)([\w/-]*)( ─)?")

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, BASELINE, MARGIN = 9, 19, 15, 14, 14
FONTS = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
BACKGROUND, FOREGROUND = "#15181e", "#d7dce4"
# Black, red, green, yellow, blue, magenta, cyan, white; then the bright ones.
PALETTE = ["#3b4252", "#f0717a", "#8fd18a", "#e9c46a", "#6fa8f5", "#c792ea", "#62c6d6", "#c3cad6"]
PALETTE += ["#7a8494", "#ff8b92", "#a8e6a3", "#f5d98b", "#93c0ff", "#dcb0f5", "#8be0ec", "#ffffff"]
# The sides of its cell that each line reaches. As glyphs they would leave gaps between rows.
LINES = {"─": "lr", "│": "ud", "╭": "rd", "╮": "ld", "╰": "ur", "╯": "ul", "├": "udr", "┤": "udl"}
LINES |= {"┌": "rd", "┐": "ld", "└": "ur", "┘": "ul", "┬": "lrd", "┴": "lru"}
HEAVY = {"━": "lr", "┃": "ud", "┏": "rd", "┓": "ld", "┗": "ur", "┛": "ul"}
LINES |= HEAVY
SIDES = {"l": (-0.5, 0.0), "r": (0.5, 0.0), "u": (0.0, -0.5), "d": (0.0, 0.5)}


@dataclass(frozen=True)
class Ink:
    foreground: str = FOREGROUND
    background: str = BACKGROUND
    bold: bool = False
    dim: bool = False
    reverse: bool = False

    def after(self, codes: list[int]) -> "Ink":
        """The style after one escape sequence."""
        match codes:
            case []:
                return self
            case [0, *rest]:
                ink = Ink()
            case [1, *rest]:
                ink = replace(self, bold=True)
            case [2, *rest]:
                ink = replace(self, dim=True)
            case [22, *rest]:
                ink = replace(self, bold=False, dim=False)
            case [7 | 27 as code, *rest]:
                ink = replace(self, reverse=code == 7)
            case [38, 5, index, *rest]:
                ink = replace(self, foreground=PALETTE[index])
            case [48, 5, index, *rest]:
                ink = replace(self, background=PALETTE[index])
            case [code, *rest] if code // 10 in (3, 9):
                ink = replace(self, foreground=named(code, FOREGROUND))
            case [code, *rest] if code // 10 in (4, 10):
                ink = replace(self, background=named(code, BACKGROUND))
            case _:
                ink, rest = self, codes[1:]
        return ink.after(rest)


def named(code: int, default: str) -> str:
    return default if code % 10 == 9 else PALETTE[code % 10 + (8 if code >= 90 else 0)]


@dataclass(frozen=True)
class Cell:
    row: int
    column: int
    width: int
    character: str
    ink: Ink


def cells(capture: str) -> Iterator[Cell]:
    """Reads what `capture-pane -e` printed. A style carries over from one row to the next."""
    ink = Ink()
    for row, line in enumerate(capture.split("\n")):
        column = 0
        for codes, character in re.findall(r"\x1b\[([0-9;]*)m|(.)", line):
            if not character:
                ink = ink.after([int(code or 0) for code in codes.split(";")])
                continue
            width = 2 if unicodedata.east_asian_width(character) in "WF" else 1
            yield Cell(row, column, width, character, ink)
            column += width


def shapes(stretch: list[Cell]) -> Iterator[str]:
    """Draws neighbours of one style. Each has its own position, so any font keeps to the grid."""
    ink, top = stretch[0].ink, stretch[0].row * CELL_HEIGHT
    colour, ground = (ink.foreground, ink.background)[:: -1 if ink.reverse else 1]
    faint = ' opacity=".55"' if ink.dim else ""
    if ground != BACKGROUND:
        left, width = stretch[0].column * CELL_WIDTH, sum(it.width for it in stretch) * CELL_WIDTH
        yield f'<rect x="{left}" y="{top}" width="{width}" height="{CELL_HEIGHT}" fill="{ground}"/>'
    path = "".join(
        f"M{(cell.column + 0.5) * CELL_WIDTH:g} {top + CELL_HEIGHT / 2:g}"
        f"l{SIDES[side][0] * CELL_WIDTH:g} {SIDES[side][1] * CELL_HEIGHT:g}"
        for cell in stretch
        for side in LINES.get(cell.character, "")
    )
    if path:
        weight = 2 if any(cell.character in HEAVY for cell in stretch) else 1
        yield f'<path d="{path}" stroke="{colour}" stroke-width="{weight}"{faint}/>'
    letters = [cell for cell in stretch if cell.character != " " and cell.character not in LINES]
    if letters:
        places = " ".join(str(cell.column * CELL_WIDTH) for cell in letters)
        style = f'fill="{colour}"{faint}' + (' font-weight="bold"' if ink.bold else "")
        text = escape("".join(cell.character for cell in letters))
        yield f'<text x="{places}" y="{top + BASELINE}" {style}>{text}</text>'


def abbreviate(capture: str) -> str:
    """Writes the agents' home as `~`, and fills the row up again so that nothing else moves."""

    def shorter(found: re.Match[str]) -> str:
        home, rest, rule = found.groups("")
        return f"~{rest}{rule}" + ("─" if rule else " ") * (len(home) - 1)

    return AT_HOME.sub(shorter, capture)


def draw(capture: str) -> str:
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    stretches = groupby(cells(capture), lambda cell: (cell.row, cell.ink))
    body = "\n".join(shape for _, stretch in stretches for shape in shapes(list(stretch)))
    return f"""<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"
viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="{FONT_SIZE}">
<title>Recado's console</title>
<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>
<g transform="translate({MARGIN} {MARGIN})">
{body}
</g>
</svg>
"""


def until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}; see whether `recado demo` plays")
        time.sleep(0.1)


def photograph(recado: Path, home: str) -> str:
    """The screen at the moment, with its styles. The demo has cleared up when this returns."""
    variables = {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8"}
    variables["RECADO_HOME"] = f"{home}/recado"

    def tmux(*arguments: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{home}/tmux", *arguments]
        return subprocess.run(
            command, check=False, env=variables, capture_output=True
        ).stdout.decode()

    last = ""

    def is_at_moment() -> bool:
        nonlocal last
        if MOMENT not in tmux("capture-pane", "-p"):
            return False
        # The preview follows the caption, so wait for the screen to rest.
        before = tmux("capture-pane", "-p", "-e")
        time.sleep(0.7)
        last = tmux("capture-pane", "-p", "-e")
        return last == before

    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), str(recado), "demo")
    try:
        until(repr(MOMENT), is_at_moment)
    finally:
        tmux("send-keys", "C-c")
        until("the demo to end", lambda: not tmux("list-sessions"))
    return last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recado", type=Path, help="the program")
    parser.add_argument("picture", type=Path, help="the file to write")
    arguments = parser.parse_args()
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory(prefix="recado-picture-", dir="/tmp") as home:
        capture = photograph(arguments.recado.resolve(strict=True), home)
    arguments.picture.write_text(draw(abbreviate(capture)), encoding="utf-8")


if __name__ == "__main__":
    main()
