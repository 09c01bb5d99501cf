"""Turns the medians of a comparison into Markdown tables and an SVG chart."""

import math
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import NamedTuple
from xml.etree import ElementTree

RUST_PEERS = ["loop", "timely", "renoir"]
FLINKS = ["flink", "flink-rocksdb"]
TITLES = {
    "loop": "loop",
    "timely": "timely",
    "renoir": "Renoir",
    "flink": "Flink, heap",
    "flink-rocksdb": "Flink, RocksDB",
}


class Figure(NamedTuple):
    rate: float  # millions of events a second
    megabytes: float


@dataclass
class Row:
    workload: str
    events: int
    one_worker: Figure
    ours: Figure
    peers: dict[str, Figure]
    # The number of events, our figure at that number, and Flink's.
    flinks: dict[str, tuple[int, Figure, Figure]] = field(default_factory=dict)

    @property
    def best_peer(self) -> str:
        return max(self.peers, key=lambda name: self.peers[name].rate)

    @property
    def ratio(self) -> float:
        return self.ours.rate / self.peers[self.best_peer].rate


def short(number: float) -> str:
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2}f}"


def table(header: list[str], lines: list[list[str]], ratios: list[float]) -> str:
    """Adds a last column of ratios, and their geometric mean."""
    body = [[*line, short(ratio)] for line, ratio in zip(lines, ratios, strict=True)]
    mean = ["Geometric mean", *[""] * (len(header) - 1), f"**{short(geometric_mean(ratios))}**"]
    head, *rest = (f"| {' | '.join(cells)} |\n" for cells in [[*header, "Ratio"], *body, mean])
    return "".join([head, "|---|" + "--:|" * len(header) + "\n", *rest])


def rust_table(rows: list[Row], workers: int) -> str:
    header = ["Workload", "Events", "Swiftrill, 1 worker", f"Swiftrill, {workers}"]
    header += [*(TITLES[name] for name in rows[0].peers), "Peak MB", "Best peer's"]
    lines = [
        [
            f"`{row.workload}`",
            f"{row.events / 1e6:g}M",
            *(short(it.rate) for it in [row.one_worker, row.ours, *row.peers.values()]),
            *(f"{it.megabytes:,.0f}" for it in [row.ours, row.peers[row.best_peer]]),
        ]
        for row in rows
    ]
    return table(header, lines, [row.ratio for row in rows])


def flink_table(rows: list[Row], flink: str) -> str:
    found = [(row.workload, *row.flinks[flink]) for row in rows]
    lines = [
        [f"`{workload}`", f"{events / 1e6:g}M", short(ours.rate), short(theirs.rate)]
        for workload, events, ours, theirs in found
    ]
    ratios = [ours.rate / theirs.rate for _, _, ours, theirs in found]
    return table(["Workload", "Events", "Swiftrill", TITLES[flink]], lines, ratios)


def markdown(rows: list[Row], workers: int) -> str:
    parts = ["Millions of events a second. A ratio is to the fastest peer of its row.\n"]
    parts += [rust_table(rows, workers)] if rows[0].peers else []
    return "\n".join(parts + [flink_table(rows, flink) for flink in rows[0].flinks])


def chart(rows: list[Row]) -> str:
    """A bar for each workload, the greatest ratio first."""
    left, span, right, top, pitch = 110, 420, 190, 44, 26
    width, bottom = left + span + right, top + pitch * len(rows)
    most = math.ceil(max(row.ratio for row in rows))
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
    svg.attrib |= {"viewBox": f"0 0 {width} {bottom + 28}", "width": str(width)}
    svg.attrib |= {"font-family": "sans-serif", "font-size": "13"}

    def add(tag: str, text: str | None = None, **attributes: float | str) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        ElementTree.SubElement(svg, tag, named).text = text

    add("rect", width="100%", height="100%", fill="white")
    title = "Swiftrill with checkpoints, as a multiple of the fastest Rust peer"
    add("text", title, x=left, y=24, font_weight="bold")
    for tick in range(0, most + 1, math.ceil(most / 10)):
        x = left + span * tick // most
        add("line", x1=x, x2=x, y1=top - 4, y2=bottom, stroke="#555" if tick == 1 else "#ddd")
        add("text", f"{tick}\N{MULTIPLICATION SIGN}", x=x, y=bottom + 18, text_anchor="middle")
    for place, row in enumerate(sorted(rows, key=lambda row: -row.ratio)):
        y, length = top + pitch * place, round(span * row.ratio / most)
        colour = "#1f6fb2" if row.ratio >= 1 else "#c8591b"
        add("text", row.workload, x=left - 8, y=y + 14, text_anchor="end")
        add("rect", x=left, y=y, width=length, height=pitch - 7, fill=colour)
        label = f"{row.ratio:.2f} of {TITLES[row.best_peer]}, {short(row.ours.rate)}M/s"
        add("text", label, x=left + span + 12, y=y + 14)
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
