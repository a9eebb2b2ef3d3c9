"""Parquet tables. Numbers and times keep their types."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spotcast.app.files import limits
from spotcast.app.files.tables.sheet import Column, Sheet, cell_text
from spotcast.app.files.vocabulary import tidy
from spotcast.model.errors import InputError

_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def load_parquet(source: str, contents: bytes) -> Sheet:
    try:
        about = pq.read_metadata(pa.BufferReader(contents))
        groups = list(map(about.row_group, range(about.num_row_groups)))
        values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
        limits.check(source, about.num_rows, limits.MAX_ROWS, "rows")
        limits.check(source, about.num_columns, limits.MAX_COLUMNS, "columns")
        limits.check(source, values, limits.MAX_CELLS, "cells")
        limits.check(source, sum(g.total_byte_size for g in groups), limits.MAX_BYTES, "bytes unpacked")
        fields = [field for field in about.schema.to_arrow_schema() if _is_readable(field.type)]
        names = [field.name for field in fields]
        # As dictionaries, a long text that many rows repeat is held once.
        file = pq.ParquetFile(pa.BufferReader(contents), read_dictionary=names)
        if not (table := file.read(names, use_threads=False)).num_rows:
            raise InputError(source, "it has no rows")
        columns = list(map(_column, map(tidy, table.column_names), table.columns))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(source, f"it is not a readable Parquet file: {tidy(str(error))}") from error
    return Sheet(source, columns, np.arange(1, table.num_rows + 1))


def _is_readable(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or pa.types.is_fixed_size_binary(kind))


def _column(name: str, cells: pa.ChunkedArray) -> Column:
    # Through lists, because pyarrow's to_numpy imports pandas where that is installed.
    kind = cells.type
    if pa.types.is_timestamp(kind):
        seconds = np.rint(np.array(cells.cast(pa.int64()).to_pylist(), dtype=np.float64) / _TICKS[kind.unit])
        return Column(name, seconds.astype("datetime64[s]"), utc=kind.tz is not None)
    if pa.types.is_float32(kind):
        cells = cells.cast(pa.string())  # so that 92.1 does not become 92.09999847
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return Column(name, np.array(cells.cast(pa.float64(), safe=False).to_pylist(), dtype=np.float64))
    texts: list[str] = []
    for chunk in cells.chunks:
        coded = chunk if pa.types.is_dictionary(kind) else chunk.dictionary_encode()
        distinct = [cell_text(value)[: limits.MAX_TEXT] for value in coded.dictionary.to_pylist()]
        texts += ["" if place is None else distinct[place] for place in coded.indices.to_pylist()]
    return Column(name, np.array(texts, dtype=object))
