"""The sizes past which input is refused, and the size of a batch."""

MAX_TEXT_CHARS = 1_000_000
MAX_RECORD_CHARS = 16_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_CLASSES = 10_000
MAX_HEADER_ROW = 50

# Excel's own limits. A cell is measured in UTF-16 code units.
MAX_SHEET_ROWS = 1_048_576
MAX_CELL_UNITS = 32_767

BATCH_ROWS = 16_384
BATCH_CHARS = 16_000_000
