"""Draws one example of each task for gallery.md, from scikit-learn's digits: `python docs/gallery.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

DIGITS, RANDOM = load_digits(), np.random.default_rng(3)
INK, LABEL, FAINT = "#222222", "#1f6fb2", "#bbbbbb"
INCHES = 0.42  # of one cell


class Picture:
    """A grid of cells, counted from the top left. What a network sees is an image, and what it is told is blue."""

    def __init__(self, name, width, height=1):
        self.path = Path(__file__).parent / "gallery" / f"{name}.png"
        self.figure = plt.figure(figsize=((width + 0.2) * INCHES, (height + 0.2) * INCHES))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(-0.6, width - 0.4), ylim=(height - 0.4, -0.6))
        self.axes.set_axis_off()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.figure.savefig(self.path, dpi=120)
        plt.close(self.figure)

    def digits(self, rows, x=0, y=0):
        """Rows of text. A digit becomes an image of it, and any other character stays text."""
        for down, row in enumerate(rows.split("/")):
            for across, character in enumerate(row):
                a, b = x + across, y + down
                if not character.isdigit():
                    self.text(character, a, b, INK, "center")
                    continue
                image = DIGITS.images[RANDOM.choice(np.flatnonzero(DIGITS.target == int(character)))]
                extent = (a - 0.45, a + 0.45, b + 0.45, b - 0.45)
                self.axes.imshow(image, cmap="gray_r", vmin=-1.5, vmax=16, extent=extent, aspect="auto", zorder=3)

    def text(self, text, x, y=0, colour=LABEL, align="left", **options):
        self.axes.text(x, y, text, color=colour, ha=align, va="center", fontsize=11, zorder=4, **options)

    def line(self, points, colour=LABEL, width=2):
        self.axes.plot(*np.transpose(points), color=colour, linewidth=width)

    def node(self, text, x, y, colour=INK):
        self.text(text, x, y, colour, "center", bbox={"boxstyle": "round", "facecolor": "white", "edgecolor": colour})


def labelled(name, *cases):
    """Some rows of images, one case below another, each with its label on the right."""
    width = max(len(row) for rows, _ in cases for row in rows.split("/"))
    heights = [rows.count("/") + 1 for rows, _ in cases]
    with Picture(name, width + 0.5 + 0.23 * max(len(label) for _, label in cases), sum(heights)) as picture:
        for (rows, label), height, end in zip(cases, heights, np.cumsum(heights), strict=True):
            picture.digits(rows, y=end - height)
            picture.text(label, width - 0.2, end - (height + 1) / 2)


labelled("addition", ("37+85", "122"))
labelled("luhn", ("79", "check digit 4"), ("40128", "check digit 1"))
labelled("formulas", ("3×8+1÷4", "24.25"))
labelled("median_and_order", ("381905527", "median 5"), ("40719362", "order 1 3 7 5 0 6 2 4"))
labelled("edit_distance", ("02131", "2 edits from AGTT"))
labelled("tic_tac_toe", ("120/010/201", "X has won"))
labelled("sudoku4", ("1234/3412/2143/4321", "valid"))
labelled("grammars", ("001011", "balanced"), ("011001", "not balanced"))
labelled("tomita", ("1001001", "accepted"), ("10001", "rejected"))
labelled("shortest_path", ("1342/1143/4214/3411", "cheapest path 8"))

with Picture("sudoku", 11, 9) as picture:
    picture.digits("/".join("".join(str((3 * i + i // 3 + 4 * j) % 9 + 1) for j in range(9)) for i in range(9)))
    for border in (2.5, 5.5):
        picture.line([(border, -0.5), (border, 8.5)], INK, 1)
        picture.line([(-0.5, border), (8.5, border)], INK, 1)
    picture.text("valid", 8.8, 4)

with Picture("exam", 9.5, 3) as picture:
    picture.digits("24132", 2)
    for row, (name, cells) in enumerate([("sheet", ""), ("key", "23134"), ("points", "12312")]):
        picture.text(name, -0.4, row, INK)
        for place, cell in enumerate(cells):
            picture.text(cell, 2 + place, row, LABEL, "center")
    picture.text("mark 5", 7, 1)

with Picture("reachability", 8, 5) as picture:
    places = [(x, y) for y in range(5) for x in range(5) if (x + y) % 2]
    for (x, y), digit in zip(places, "413258973671", strict=True):
        ends = [(x - 1, y), (x + 1, y)] if x % 2 else [(x, y - 1), (x, y + 1)]
        picture.line(ends, FAINT)
        picture.digits({(3, 2): "8", (4, 3): "6"}.get((x, y), digit), x, y)
    picture.node("A", 0, 0)
    picture.node("B", 4, 4)
    picture.text("connected", 4.9, 2)

with Picture("kinship", 13, 2) as picture:
    picture.line([(0.5, 1), (11.5, 1)], FAINT)
    for place, person in enumerate("ABCD"):
        picture.node(person, 0.5 + place * 11 / 3, 1)
    for place, relation in enumerate(["sister", "father", "mother"]):
        picture.text(relation, 0.5 + (place + 0.5) * 11 / 3, 0.7, INK, "center")
    picture.text("D is A's grandmother", 6, -0.1, LABEL, "center")

with Picture("hierarchy", 9, 3.4) as picture:
    nodes = {"2": (1.5, 0), "4": (6.5, 0), "2/1": (1.5, 1.2), "4/3": (5.3, 1.2), "4/6": (7.7, 1.2)}
    nodes |= {"2/1/2": (0.5, 2.4), "2/1/3": (2.6, 2.4), "4/3/7": (5.3, 2.4), "4/6/2": (7.7, 2.4)}
    for name, place in nodes.items():
        applies = "2/1/3".startswith(name)
        if "/" in name:
            picture.line([place, nodes[name.rpartition("/")[0]]], LABEL if applies else FAINT)
        picture.node(name, *place, LABEL if applies else "#777777")
