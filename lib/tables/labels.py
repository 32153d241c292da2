"""Label cells into labels: a string, or a list of strings. Null is "not labelled", [] "none applies"."""

import ast
import re
import warnings
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiwake.lib.errors import UserError
from shiwake.lib.tables.columns import Request, fold
from shiwake.lib.tables.json_records import DECODER, SURROGATE, to_cell
from shiwake.lib.tables.limits import MAX_CLASSES
from shiwake.lib.tables.records import Cells

MULTI = pa.list_(pa.string())
YES = {"1", "1.0", "p", "y", "yes", "true", "t", "○", "◯", "〇", "✓"}
NO = {"0", "0.0", "n", "no", "false", "f", "×"}
# NumPy puts no commas between items, and Python would read ['a' 'b'] as ['ab'].
ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\d)(\s+(?=['"\d]))?""")


def is_multi(labels: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_list(labels.type))


def as_lists(labels: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if is_multi(labels):
        return labels
    return pa.array([None if label is None else [label] for label in labels.to_pylist()], MULTI)


def each_label(labels: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Every label of every row, flat."""
    return pc.list_flatten(labels) if is_multi(labels) else labels.drop_null()


def with_label_lists(rows: pa.Table) -> pa.Table:
    return rows.set_column(rows.column_names.index("label"), "label", as_lists(rows["label"]))


def count_values(values: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    return {item["values"]: item["counts"] for item in values.drop_null().value_counts().to_pylist()}


def check_classes(n_classes: int, source: str) -> None:
    if n_classes > MAX_CLASSES:
        raise UserError(
            f"{source} has more than {MAX_CLASSES:,} classes, which is the limit. "
            "Check that --label names the column of classes, and not one of ids or free text."
        )


def parse_labels(columns: Sequence[pa.Array], cells: Cells, request: Request) -> pa.Array:
    columns = [pc.if_else(cells.invalid, None, column) for column in columns]
    if len(columns) > 1:
        return _from_marks(columns, cells, request)
    encoded = columns[0].dictionary_encode()
    separator = request.options.label_sep
    parsed = [parse_label(cell.strip(), separator) for cell in encoded.dictionary.to_pylist()]
    if separator or any(isinstance(label, list) for label in parsed):
        distinct = pa.array([[label] if isinstance(label, str) else label for label in parsed], MULTI)
    else:
        distinct = pa.array(parsed, pa.string())
    return distinct.take(encoded.indices)


def parse_label(cell: str, separator: str | None) -> str | list[str] | None:
    if not cell:
        return None
    items = _as_list(cell) if cell[0] == "[" and cell[-1] == "]" else None
    if items is None and not separator:
        return cell
    labels = (
        SURROGATE.sub("\ufffd", to_cell(item) or "").strip()
        for item in (cell.split(separator) if items is None else items)
    )
    return list(dict.fromkeys(filter(None, labels)))


def _as_list(cell: str) -> list[object] | None:
    """A list as JSON, pandas or NumPy spells it. None for a class with a name such as [urgent]."""
    with_commas = ITEM.sub(lambda item: item[1] + "," * bool(item[2]), cell)
    for parse, spelled in (DECODER.decode, cell), (ast.literal_eval, with_commas):
        try:
            with warnings.catch_warnings(action="ignore"):
                items = parse(spelled)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        if isinstance(items, list):
            return items
    return None


def _from_marks(columns: Sequence[pa.Array], cells: Cells, request: Request) -> pa.Array:
    """One column a label. A blank means no, unless the whole row is blank."""
    names = request.options.label_columns
    applies = np.zeros((len(cells.line), len(names)), bool)
    answered = np.zeros(len(cells.line), bool)
    for i, (name, column) in enumerate(zip(names, columns, strict=True)):
        encoded = column.fill_null("").dictionary_encode()
        values, indices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        marks = [value.strip() if value.strip().startswith("-") else fold(value) for value in values]
        for at, mark in enumerate(marks):
            if mark and mark not in YES | NO:
                raise request.error(
                    cells.line[int(np.argmax(indices == at))].as_py(),
                    f"column {name!r} holds {values[at][:40]!r}. With several --label columns, "
                    "each holds 1 or 0, p or n, yes or no, true or false.",
                    repr(values[at][:40]),
                )
        applies[:, i] = np.array([mark in YES for mark in marks])[indices]
        answered |= np.array([bool(mark) for mark in marks])[indices]
    offsets = pa.array(np.append(0, applies.sum(1).cumsum()), pa.int32())
    return pa.ListArray.from_arrays(
        offsets, pa.array(names).take(applies.nonzero()[1]), mask=pa.array(~answered)
    )
