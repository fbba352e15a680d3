"""Where one side of a strided request keeps its slices."""

import operator
from typing import NamedTuple

from ._memory import Indexes, indexes_of


class Layout(NamedTuple):
    """In each layer, slice s of page p lies `p * page_stride + s * slice_stride` bytes after page 0."""

    pages: Indexes
    page_stride: int | None = None
    """By default, the request's `slice_count` times the slice stride."""
    slice_stride: int | None = None
    """By default, the request's `slice_size`."""

    def resolve(self, slice_count: int, slice_size: int) -> tuple[object, int, int]:
        """Return the fields with their defaults filled in."""
        slice_stride = operator.index(slice_size if self.slice_stride is None else self.slice_stride)
        page_stride = operator.index(slice_count) * slice_stride if self.page_stride is None else self.page_stride
        return indexes_of(self.pages), page_stride, slice_stride
