"""A table as CSV."""

import csv
import io
import math
from typing import Any

from prl.report.rows import Row

FORMULA_STARTS = ("=", "+", "-", "@")


def cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS):
        return f"'{value}"  # or a spreadsheet would run it
    return "" if isinstance(value, float) and math.isnan(value) else value


def as_csv(rows: list[Row]) -> str:
    stream = io.StringIO()
    columns = dict.fromkeys(column for row in rows for column in row) or ["arm"]
    writer = csv.DictWriter(stream, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: cell(value) for column, value in row.items()} for row in rows)
    return stream.getvalue()
