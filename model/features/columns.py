"""Names for the columns of a network's input."""

from itertools import accumulate


class Columns:
    """Groups of columns, in order. Stored weights depend on that order."""

    def __init__(self, **widths: int) -> None:
        ends = list(accumulate(widths.values()))
        self._slices = {name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)}
        self.width = ends[-1]

    def __getitem__(self, name: str) -> slice:
        return self._slices[name]

    def span(self, first: str, last: str) -> slice:
        """From one group to another, both included."""
        return slice(self._slices[first].start, self._slices[last].stop)
