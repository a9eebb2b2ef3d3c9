import numpy as np
import pytest

from spotcast.app.files import read_files
from spotcast.app.files.series import to_table


class Converted:
    """A reading on its grid: `start` in UTC, `step`, `prices`, and each covariate by name."""

    def __init__(self, reading):
        table = to_table(reading)
        self.reading = reading
        self.start = str(np.datetime64(table.start, "s"))[:16]
        self.step = table.step
        self.prices = [None if np.isnan(price) else price for price in table.prices.tolist()]
        self.covariates = dict(zip(table.names, table.covariates.tolist(), strict=True))

    @property
    def grid(self):
        return self.start, self.step, self.prices


@pytest.fixture
def convert():
    """Reads files given as bytes, text or a list of lines."""

    def read(*files, **options):
        texts = ["\n".join(file) + "\n" if isinstance(file, list) else file for file in files]
        contents = [text.encode() if isinstance(text, str) else text for text in texts]
        named = [(f"file{number}", content) for number, content in enumerate(contents, 1)]
        return Converted(read_files(named, needs_prices=False, **options))

    return read
