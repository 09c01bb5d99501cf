#!/usr/bin/env python3
"""Runs the workloads on Swiftrill and on its peers by turns, and prints the medians side by side.

Every run of a workload must give the same checksum. README.md defines the workloads.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from report import FLINKS, RUST_PEERS, Figure, Row, chart, markdown

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FLINK = HERE / "flink" / "run"
OURS = "swiftrill"

# Millions of events: for the Rust engines, for Flink on the heap, and for Flink on RocksDB.
SIZES = {
    "stateless": (800, 400, 400),
    "tumble": (800, 100, 1),
    "tumble-wide": (250, 30, 1),
    "slide": (800, 20, 0.25),
    "session": (80, 10, 0.25),
    "running": (250, 50, 1),
    "running-large": (120, 30, 1),
    "words": (200, 40, 1),
    "join": (80, 10, 0.5),
    "timers": (120, 20, 0.5),
}
# With fewer, a join has over 25 results for each event.
FEWEST_JOIN_KEYS = 10_000

# An engine, and its number of workers.
Entrant = tuple[str, int]


def output_of(command: list[str]) -> str:
    try:
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


def build(manifest: Path, target: str, *arguments: str) -> Path:
    flags = ["--locked", f"--manifest-path={manifest}", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, output_of(["cargo", *arguments, *flags]).splitlines())
    built = {it["target"]["name"]: it["executable"] for it in messages if it.get("executable")}
    return Path(built[target])


def launchers(args: argparse.Namespace) -> dict[str, list[str]]:
    """Builds the engines. A workload's name goes where a command has `{}`."""
    ours = args.swiftrill_binary or build(
        ROOT / "Cargo.toml", "workload", "bench", "--no-run", "--bench=workload"
    )
    peers = args.peers_binary
    if peers is None and args.peers & set(RUST_PEERS):
        peers = build(HERE / "rust" / "Cargo.toml", "peers", "build", "--release")
    if args.peers & set(FLINKS):
        output_of([str(FLINK), "--prepare"])
    return {
        OURS: [str(ours.absolute()), "{}", "--durable"],
        **{name: [str(peers.absolute()), name, "{}"] for name in RUST_PEERS if peers},
        "flink": [str(FLINK), "{}", "--durable"],
        "flink-rocksdb": [str(FLINK), "{}", "--durable", "--backend", "rocksdb"],
    }


class Race:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.launchers = launchers(args)

    def command(self, workload: str, events: int, entrant: Entrant) -> list[str]:
        engine, workers = entrant
        command = [workload if it == "{}" else it for it in self.launchers[engine]]
        command += ["--workers", str(workers), "--events", str(events)]
        command += ["--seed", str(self.args.seed)]
        command += ["--keys", str(self.args.keys)] if self.args.keys else []
        return command + ["--skew"] * self.args.skew

    def leaders(self, lines: dict[Entrant, list[Figure]]) -> list[Entrant]:
        """Swiftrill with all its workers, and the peer that was fastest in the first round."""
        peers = sorted((it for it in lines if it[0] != OURS), key=lambda it: -lines[it][0].rate)
        return [(OURS, self.args.workers), *peers[:1]]

    def medians(self, workload: str, events: int, entrants: list[Entrant]) -> dict[Entrant, Figure]:
        lines: dict[Entrant, list[Figure]] = {entrant: [] for entrant in entrants}
        answers: dict[tuple[int, str], str] = {}
        for run in range(self.args.runs):
            for entrant in self.leaders(lines) if run and self.args.quick else entrants:
                figures = lines[entrant]
                line = json.loads(output_of(self.command(workload, events, entrant)))
                figures.append(Figure(line["events_per_second"] / 1e6, line["peak_rss_mb"] or 0))
                who = f"{entrant[0]} with {entrant[1]} worker(s)"
                print(f"{workload}: {who}: {figures[-1].rate:.2f}M/s", file=sys.stderr)
                answers.setdefault((line["results"], line["checksum"]), who)
                if len(answers) > 1:
                    told = (f"{by} has {n} results, {total}" for (n, total), by in answers.items())
                    sys.exit(f"{workload}: the checksums differ: {'; '.join(told)}")
        return {
            entrant: Figure(*(statistics.median(column) for column in zip(*figures, strict=True)))
            for entrant, figures in lines.items()
        }

    def row(self, workload: str) -> Row:
        args, ours = self.args, (OURS, self.args.workers)
        events, *flink_events = (args.events or round(it * 1e6) for it in SIZES[workload])
        peers = [(it, 1 if it == "loop" else args.workers) for it in RUST_PEERS if it in args.peers]
        found = self.medians(workload, events, [ours, *peers, (OURS, 1)])
        row = Row(workload, events, found[OURS, 1], found[ours], {it[0]: found[it] for it in peers})
        for flink, count in zip(FLINKS, flink_events, strict=True):
            if flink in args.peers:
                pair = self.medians(workload, count, [ours, (flink, args.workers)])
                row.flinks[flink] = (count, pair[ours], pair[flink, args.workers])
        return row


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", help=f"any of {', '.join(SIZES)}; all by default")
    add(
        "--peers",
        type=lambda text: set(text.split(",")),
        default=",".join(RUST_PEERS),
        help=f"any of {','.join(RUST_PEERS + FLINKS)}; by default %(default)s",
    )
    add("--runs", type=positive, default=3, help="of each engine; by default %(default)s")
    add("--quick", action="store_true", help="repeats only Swiftrill and the fastest peer")
    add("--workers", type=positive, default=2, help="by default %(default)s")
    add("--events", type=positive, help="replaces each workload's own number")
    add("--keys", type=positive, help="replaces each workload's own number")
    add("--seed", type=int, default=0)
    add("--skew", action="store_true", help="makes a few keys much more frequent than the rest")
    add("--markdown", type=Path, help="also writes the tables to this file")
    add("--chart", type=Path, help="writes an SVG of the ratios to the best Rust peer")
    add("--swiftrill-binary", type=Path, help="a built `workload` benchmark")
    add("--peers-binary", type=Path, help="a built `peers`")
    args = parser.parse_args()
    for name in sorted({*args.workloads} - {*SIZES} | args.peers - {*RUST_PEERS, *FLINKS}):
        parser.error(f"no workload or peer is named {name!r}")
    if args.chart and not args.peers & set(RUST_PEERS):
        parser.error("--chart needs a Rust peer")
    for path in filter(None, (args.markdown, args.chart)):
        if not path.parent.is_dir():
            parser.error(f"there is no directory {path.parent}")
    args.workloads = args.workloads or list(SIZES)
    is_crowded = args.skew or (args.keys or FEWEST_JOIN_KEYS) < FEWEST_JOIN_KEYS
    if "join" in args.workloads and is_crowded and not args.events:
        print("join is left out: with such keys it needs a small --events", file=sys.stderr)
        args.workloads = [it for it in args.workloads if it != "join"] or sys.exit(2)
    return args


def main() -> None:
    args = arguments()
    race = Race(args)
    rows = [race.row(workload) for workload in args.workloads]
    tables = markdown(rows, args.workers)
    print(tables, end="")
    if args.markdown:
        args.markdown.write_text(tables, encoding="utf-8")
    if args.chart:
        args.chart.write_text(chart(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
