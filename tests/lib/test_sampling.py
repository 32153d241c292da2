import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.sampling import Lowest

ROW = st.tuples(st.text("ab", min_size=1, max_size=4), st.integers(0, 20))


@given(st.lists(st.lists(ROW)), st.integers(0, 8), st.none() | st.integers(1, 20), st.booleans())
def test_it_keeps_the_start_of_the_sorted_stream_however_that_is_batched(batches, n, n_bytes, distinct):
    schema = pa.schema({"text": pa.string()})
    lowest = Lowest(schema, n, n_bytes=n_bytes, distinct=distinct)
    for batch in batches:
        lowest.offer(
            pa.table([[text for text, _ in batch]], schema=schema), np.array([key for _, key in batch])
        )
    texts = [text for text, _ in sorted((row for batch in batches for row in batch), key=lambda row: row[1])]
    texts = list(dict.fromkeys(texts)) if distinct else texts
    expected = [text for i, text in enumerate(texts[:n]) if not n_bytes or len("".join(texts[:i])) < n_bytes]

    assert lowest.rows()["text"].to_pylist() == expected
