"""Times `swiftrill aggregate` against DuckDB, on the same files, queries and number of threads.

    uv run --with duckdb benches/files/against_duckdb.py

Any Python with the `duckdb` package will do. Each run is a process of its own that writes its
results as JSON Lines, and the two engines' results must be equal. Swiftrill's time is that of the
whole process, with a checkpoint every second. DuckDB's is that of the query alone, and it is told
the column types. Memory is the peak resident size of the process, as GNU time reports it.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb

ROOT = Path(__file__).resolve().parents[2]
THREADS = 2
# Each makes a file of just over 1 GB.
ROWS = {"csv": 17_000_000, "jsonl": 8_000_000}
COLUMNS = (
    "{time: 'TIMESTAMP', shop: 'VARCHAR', customer: 'BIGINT', item: 'VARCHAR', "
    "quantity: 'INTEGER', price: 'DECIMAL(18, 2)', payment: 'VARCHAR'}"
)
# A thousand shops and a hundred sales a second, up to five seconds out of order.
SALES = """
    SELECT TIMESTAMP '2024-01-01' + to_seconds(i // 100 + hash(i, 1) % 6) AS time,
           'shop-' || hash(i, 2) % 1000 AS shop,
           hash(i, 3) % 1000000 AS customer,
           'item-' || hash(i, 4) % 50000 AS item,
           1 + hash(i, 5) % 9 AS quantity,
           (hash(i, 6) % 50000 / 100)::DECIMAL(18, 2) AS price,
           ['cash', 'credit card', 'voucher'][1 + (hash(i, 7) % 3)::INT] AS payment
    FROM range({rows}) AS numbers(i)
"""
FLAGS = "--time time --key shop --tumble 1h --count --sum price"
QUERY = """
    SELECT time_bucket(INTERVAL 1 HOUR, time) AS window_start, shop,
           count(*) AS count, sum(price) AS sum_price
    FROM {table} GROUP BY ALL
"""
RESULT = (
    "{window_start: 'TIMESTAMP', shop: 'VARCHAR', count: 'BIGINT', sum_price: 'DECIMAL(18, 2)'}"
)
RUN_SQL = """
import duckdb, sys, time
connection = duckdb.connect(config={"threads": sys.argv[1]})
connection.execute("SET enable_progress_bar = false")
started = time.perf_counter()
connection.execute(sys.argv[2])
print(time.perf_counter() - started)
"""


@dataclass
class Run:
    seconds: float
    megabytes: float


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def make_input(scratch: Path, kind: str, rows: int) -> Path:
    path = scratch / f"sales-{rows}.{kind}"
    if not path.exists():
        partial = path.with_suffix(".partial")
        form = "csv" if kind == "csv" else "json"
        duckdb.execute(f"COPY ({SALES.format(rows=rows)}) TO {literal(partial)} (FORMAT {form})")
        partial.rename(path)
    return path


def measure(command: list[str]) -> tuple[Run, str]:
    # A child of this process would inherit its peak size.
    started = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%M", *command], capture_output=True, text=True, check=False
    )
    seconds = time.perf_counter() - started
    if done.returncode != 0:
        sys.exit(done.stderr)
    return Run(seconds, int(done.stderr.split()[-1]) * 1024 / 1e6), done.stdout


def run_swiftrill(binary: Path, data: Path, scratch: Path, extra: str) -> Run:
    command = [str(binary), "aggregate", str(data), *FLAGS.split(), *extra.split()]
    for name in ("state", "out"):
        shutil.rmtree(scratch / name, ignore_errors=True)
        command += [f"--{name}", str(scratch / name)]
    return measure([*command, "--workers", str(THREADS)])[0]


def run_duckdb(data: Path, scratch: Path) -> Run:
    reader = "read_csv({}, header = true, " if data.suffix == ".csv" else "read_ndjson({}, "
    table = reader.format(literal(data)) + f"auto_detect = false, columns = {COLUMNS})"
    sql = f"COPY ({QUERY.format(table=table)}) TO {literal(scratch / 'duckdb.jsonl')} (FORMAT json)"
    run, seconds = measure([sys.executable, "-c", RUN_SQL, str(THREADS), sql])
    return Run(float(seconds), run.megabytes)


def check_equal(scratch: Path) -> None:
    ours, theirs = (
        duckdb.execute(f"FROM read_ndjson({literal(path)}, columns = {RESULT}) ORDER BY ALL").fetchall()
        for path in (scratch / "out" / "*.jsonl", scratch / "duckdb.jsonl")
    )
    if not ours or ours != theirs:
        sys.exit("the results differ")


def compare(binary: Path, scratch: Path, kind: str, rows: int, repeats: int) -> None:
    data = make_input(scratch, kind, rows)
    runs: dict[str, list[Run]] = {}
    for _ in range(repeats):
        runs.setdefault("DuckDB", []).append(run_duckdb(data, scratch))
        for extra in ("", "--max-delay 10s"):
            run = run_swiftrill(binary, data, scratch, extra)
            runs.setdefault(f"swiftrill {extra}", []).append(run)
            check_equal(scratch)
    print(f"{kind}, {rows:,} rows, {data.stat().st_size / 1e6:,.0f} MB")
    for name, each in runs.items():
        times = [run.seconds for run in each]
        spread = f"({min(times):.3f} to {max(times):.3f})"
        peak = max(run.megabytes for run in each)
        print(f"  {name:26} {statistics.median(times):.3f} s {spread} {peak:6.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="a built swiftrill; by default one is built")
    parser.add_argument("--scratch", type=Path, default=ROOT / "target" / "against-duckdb")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=list(ROWS))
    args = parser.parse_args()
    if args.binary is None:
        subprocess.run(["cargo", "build", "--release", "--features", "cli"], cwd=ROOT, check=True)
    binary = args.binary or ROOT / "target" / "release" / "swiftrill"
    args.scratch.mkdir(parents=True, exist_ok=True)
    print(f"DuckDB {duckdb.__version__}, {THREADS} threads, median of {args.repeats}")
    for kind in [args.only] if args.only else ROWS:
        for rows in (ROWS[kind], 10):
            compare(binary, args.scratch, kind, rows, args.repeats)


if __name__ == "__main__":
    main()
