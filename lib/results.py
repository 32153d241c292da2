"""A job's results as they are read back, from whichever format they were written in."""

import json

import pyarrow as pa
import pyarrow.compute as pc

from shiwake.lib.errors import UserError
from shiwake.lib.sorter import result_schema
from shiwake.lib.tables.options import KEEP, ReadOptions
from shiwake.lib.tables.reading import format_of
from shiwake.lib.tables.writing import FORMULA


def read_schema(multi_label: bool) -> pa.Schema:
    unread = "nearest_label", "p_value", "model_version"
    return pa.schema(field for field in result_schema(multi_label) if field.name not in unread)


def options_for(multi_label: bool) -> ReadOptions:
    return ReadOptions(keep=tuple(name for name in read_schema(multi_label).names if name != "text"))


def parse_results(batch: pa.Table, multi_label: bool) -> pa.Table:
    """From the strings that the reader gives under options_for, into read_schema."""
    file, schema, columns = batch["source"][0].as_py(), read_schema(multi_label), []
    for field in schema:
        cells = batch["text" if field.name == "text" else KEEP + field.name].combine_chunks()
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        try:
            if field.name == "labels":
                cells = pa.array([cell and json.loads(cell) for cell in cells.to_pylist()], field.type)
            elif field.type == pa.string() and format_of(file) in (".csv", ".tsv"):
                cells = _unguarded(cells)
            columns.append(cells.cast(field.type))
        except (ValueError, TypeError) as error:
            raise _altered(file, f"in its column {field.name}: {str(error)[:200]}") from None
    results = pa.table(columns, schema=schema)
    status, label = pc.field("status"), pc.field("labels" if multi_label else "label")
    is_scored = pc.field("text").is_valid() & pc.is_finite(pc.field("novelty") + pc.field("confidence"))
    is_decided = (status == "unknown") | ((status == "known") & label.is_valid())
    is_whole = pc.field("row").is_valid() & (status.isin(["empty", "invalid"]) | (is_scored & is_decided))
    whole = results.append_column("line", batch["line"]).filter(pc.invert(batch["invalid"])).filter(is_whole)
    if len(whole) < len(results):
        line = min(set(batch["line"].to_pylist()) - set(whole["line"].to_pylist()))
        raise _altered(file, f"in row {line}")
    return results


def has_text(results: pa.Table) -> pa.ChunkedArray:
    return pc.is_in(results["status"], pa.array(["known", "unknown"]))


def with_status(results: pa.Table, status: str) -> pa.Table:
    return results.filter(pc.equal(results["status"], status))


def _unguarded(cells: pa.Array) -> pa.Array:
    """Without the quote that kept a spreadsheet from running the cell."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    values = [x[1:] if x and x[0] == "'" and FORMULA.match(x[1:]) else x for x in cells.to_pylist()]
    return pa.array(values, pa.string())


def _altered(file: str, where: str) -> UserError:
    return UserError(f"{file} is not as `shiwake classify` wrote it, {where}. Classify the dump again.")
