"""Writes a table as JSON Lines, CSV or Parquet, a few rows at a time."""

import csv
import io
import json
import re
from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO

import msgspec

from freshd.dataset.table import Column, Row, Table
from freshd.model.errors import InputError

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_ROW_GROUP = 20_000
_ROW_GROUP_TEXT = 32_000_000  # characters
_PYTHON_TYPES = {"text": (str,), "int": (int,), "float": (int, float), "bool": (bool,)}


def json_line(record: Any) -> bytes:
    """Python's splitlines and some JavaScript break lines at these three, so they are escaped."""
    line = msgspec.json.encode(record)
    if not line.isascii():
        for character in "\x85\u2028\u2029":
            line = line.replace(character.encode(), f"\\u{ord(character):04x}".encode())
    return line + b"\n"


def write_jsonl(table: Table, output: BinaryIO) -> int:
    count = 0
    for row in table.rows():
        output.write(json_line(row))
        count += 1
    return count


def write_csv(table: Table, output: BinaryIO) -> int:
    text = io.TextIOWrapper(output, "utf-8", newline="")
    writer, count = csv.writer(text), 0
    writer.writerow(table.columns)
    for row in table.rows():
        writer.writerow([_cell(row[name]) for name in table.columns])
        count += 1
    text.detach()
    return count


def _cell(value: Any) -> str | None:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value  # or a spreadsheet would run it
    return _as_text(value)


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def write_parquet(table: Table, output: BinaryIO) -> int:
    try:
        import pyarrow as arrow
        from pyarrow.parquet import ParquetWriter
    except ImportError:
        raise InputError("Parquet needs pyarrow; install freshd with its `parquet` extra") from None

    types = {
        "int": arrow.int64(),
        "float": arrow.float64(),
        "bool": arrow.bool_(),
        "time": arrow.timestamp("ms", "UTC"),
    }
    kinds = {name: types.get(column.type, arrow.string()) for name, column in table.columns.items()}
    fields = [(name, arrow.list_(kind) if table.columns[name].many else kind) for name, kind in kinds.items()]
    schema = arrow.schema(fields, metadata={"freshd.cursor": str(table.cursor)})
    rows, count = table.rows(), 0
    with ParquetWriter(output, schema, compression="zstd") as writer:
        while True:
            group: list[Row] = []
            size = 0
            while size < _ROW_GROUP_TEXT and len(group) < _ROW_GROUP and (some := list(islice(rows, 50))):
                group += some
                size += sum(len(value) for row in some for value in row.values() if isinstance(value, str))
            if not group:
                return count
            columns = {name: [_typed(row[name], column) for row in group] for name, column in table.columns.items()}
            writer.write_table(arrow.table(columns, schema=schema))
            count += len(group)


def _typed(value: Any, column: Column) -> Any:
    """For a moment after a field's type is edited, a value may still have the old one. It is null until rederived."""
    if value is None or column.type == "json":
        return _as_text(value)
    if column.many:
        return [_typed(each, Column(column.type)) for each in value] if isinstance(value, list) else None
    if column.type == "time":
        return datetime.fromisoformat(value)
    return value if type(value) in _PYTHON_TYPES[column.type] else None


WRITERS: dict[str, Callable[[Table, BinaryIO], int]] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "parquet": write_parquet,
}
