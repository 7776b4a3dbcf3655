"""python -m prl.report FILE.h5... [--csv] [--plots DIR]"""

import argparse
import signal
import sys

from prl.errors import PrlError, explain
from prl.report import FORMATS, TABLES
from prl.results import load_results


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m prl.report",
        description="Statistics and figures of one study or several, finished or still running.",
    )
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE.h5", help="several files are read as one study")
    add("--csv", action="store_true", help="print a table as tidy CSV")
    add("--table", choices=TABLES, help="the table to print as CSV (default: curves)")
    add("--plots", metavar="DIR", help="draw the figures into this folder")
    add("--format", choices=FORMATS, default="png", help="of the figures (default: png)")
    add("--target", type=float, metavar="SCORE", help="the score to reach (default: by domain)")
    add("--against", metavar="ARM", help="pair every other arm with this one")
    add("--arm", action="append", default=[], help="only this arm and its baselines; repeatable")
    return parser


def main(arguments: list[str]) -> int:
    asked = make_parser().parse_intermixed_args(arguments)
    try:
        results = load_results(asked.files)
        report = results.report(target=asked.target, against=asked.against, arms=asked.arm)
        if asked.csv or asked.table:
            print(report.csv(asked.table or "curves"), end="", flush=True)
            if not results.complete:
                print(f"prl: {report.progress()}", file=sys.stderr)
        else:
            print(report, flush=True)
        if asked.plots is not None:
            files = report.plot(asked.plots, format=asked.format)
            print(f"prl: figures in {asked.plots}: {len(files)}", file=sys.stderr)
    except PrlError as error:
        return explain(error)
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into head
    sys.exit(main(sys.argv[1:]))
