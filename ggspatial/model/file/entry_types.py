"""The types of entry in a model file.

Each writes itself as JSON and arrays, reads itself back, and checks what it read
against its declared shape and bounds.

A shape is made of sizes. A size is a number, or a name such as "sites" or "cells + 1".
A name takes the length that it first meets, and every later use must agree. Each item
of a list has names of its own, besides those that were met before the list.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from ggspatial._checks import LARGEST, are_indices, are_moderate, require

Entry = dict[str, Any]
Put = Callable[[np.ndarray], int]  # stores an array, and returns its number
Get = Callable[[int], np.ndarray]
Size = int | str | None  # None is any length
Sizes = dict[str, int]


class Bounds(NamedTuple):
    """The least and the most that a number may be."""

    least: float
    most: float

    def hold(self, values: Any) -> bool:
        """Whether every value lies within them, which NaN does not."""
        least, most = np.array(self)  # as doubles, which single precision gives way to
        return bool(np.all((least <= values) & (values <= most)))


MODERATE = Bounds(-LARGEST, LARGEST)
NON_NEGATIVE = Bounds(0, LARGEST)
POSITIVE = Bounds(1 / LARGEST, LARGEST)
SHARES = Bounds(0, 1)


def _agrees(length: int, size: Size, sizes: Sizes) -> bool:
    """Whether a length has this size. A new name is added to `sizes`."""
    if not isinstance(size, str):
        return size in (None, length)
    name, _, extra = size.partition(" + ")
    length -= int(extra or 0)
    return sizes.setdefault(name, length) == length


class EntryType:
    """A type of value, and its form in the file."""

    def write(self, value: Any, put: Put) -> Any:
        """The value's JSON entry."""
        raise NotImplementedError

    def read(self, entry: Any, get: Get) -> Any:
        """The value of a JSON entry. An entry of another kind raises an error."""
        raise NotImplementedError

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        """Raise ValueError, with `name`, unless the value is as declared."""


def _expect(condition: bool, what: str) -> None:
    if not condition:
        raise ValueError(f"an entry is not {what}")


class Plain(EntryType):
    """A JSON value of one of the given types, and `among` some values if given."""

    def __init__(self, *types: type, among: Container[Any] | None = None) -> None:
        self.types = types
        self.among = among

    def write(self, value: Any, put: Put) -> Any:
        return value.item() if isinstance(value, np.generic) else value

    def read(self, entry: Any, get: Get) -> Any:
        names = " or ".join(type_.__name__ for type_ in self.types)
        _expect(isinstance(entry, self.types), names)
        return entry

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        require(self.among is None or value in self.among, name)


class Number(Plain):
    """A number within bounds."""

    def __init__(self, bounds: Bounds = MODERATE) -> None:
        super().__init__(int, float)
        self.bounds = bounds

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        require(self.bounds.hold(value), name)


class Count(Plain):
    """A number of things, which may be one of the sizes."""

    def __init__(self, size: Size = None) -> None:
        super().__init__(int)
        self.size = size

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        require(0 <= value < 2**31 and _agrees(value, self.size, sizes), name)


class Index(Plain):
    """A position among things whose number is a size that was met before."""

    def __init__(self, size: str) -> None:
        super().__init__(int)
        self.size = size

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        require(0 <= value < sizes[self.size], name)


@dataclass
class Maybe(EntryType):
    """A value, or None."""

    kind: EntryType

    def write(self, value: Any, put: Put) -> Any:
        return None if value is None else self.kind.write(value, put)

    def read(self, entry: Any, get: Get) -> Any:
        return None if entry is None else self.kind.read(entry, get)

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        if value is not None:
            self.kind.check(value, sizes, name)


@dataclass
class ListOf(EntryType):
    """A list of values of one kind."""

    kind: EntryType
    size: Size = None
    may_be_empty: bool = True
    is_distinct: bool = False

    def write(self, value: Any, put: Put) -> Any:
        return [self.kind.write(item, put) for item in value]

    def read(self, entry: Any, get: Get) -> Any:
        _expect(isinstance(entry, list), "a list")
        return [self.kind.read(item, get) for item in entry]

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        require(_agrees(len(value), self.size, sizes), name)
        require(self.may_be_empty or len(value), name)
        require(not self.is_distinct or len(set(value)) == len(value), name)
        for item in value:
            self.kind.check(item, dict(sizes), name)


class Array(EntryType):
    """An array of one type, with a size for each axis. With no sizes it has any shape.

    Floats lie within `bounds`, and integers are positions `among` a size, if given.
    It is stored with its bytes sorted by significance, which compresses better.
    """

    def __init__(
        self,
        dtype: Any,
        *shape: Size,
        bounds: Bounds | None = MODERATE,
        among: str | None = None,
        may_be_empty: bool = True,
        is_ascending: bool = False,
    ) -> None:
        self.dtype = np.dtype(dtype)
        self.shape = shape
        self.bounds = bounds if self.dtype.kind == "f" else None
        self.among = among
        self.may_be_empty = may_be_empty
        self.is_ascending = is_ascending

    def write(self, value: Any, put: Put) -> Any:
        values = np.ascontiguousarray(value, self.dtype)
        by_value = values.reshape(-1).view(np.uint8).reshape(-1, values.itemsize)
        planes = np.ascontiguousarray(by_value.T)
        return {"planes": put(planes), "shape": list(values.shape)}

    def read(self, entry: Any, get: Get) -> np.ndarray:
        dtype = self.dtype
        if isinstance(entry, np.ndarray):  # a migration made it
            values = entry
        elif "planes" in entry:
            planes = get(entry["planes"])
            are_bytes = planes.dtype == np.uint8 and planes.ndim == 2
            _expect(are_bytes and len(planes) == dtype.itemsize, "byte planes")
            values = planes.T.copy().view(dtype).reshape(entry["shape"])
        else:
            values = get(entry["array"])
        _expect(values.dtype == dtype, f"an array of {dtype}")
        return values

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        require(len(self.shape) in (0, value.ndim), name)
        for length, size in zip(value.shape, self.shape, strict=False):
            require(_agrees(length, size, sizes), name)
        require(self.may_be_empty or len(value), name)
        require(self.bounds is None or self.bounds.hold(value), name)
        require(self.among is None or are_indices(value, sizes[self.among]), name)
        require(not self.is_ascending or value[1:] >= value[:-1], name)


def record_array(**fields: str) -> Array:
    """A list of records with these fields."""
    return Array(list(fields.items()), None)


class Geometry(EntryType):
    """A geometry, as WKB."""

    def write(self, value: Any, put: Put) -> Any:
        return {"geometry": put(np.frombuffer(shapely.to_wkb(value), np.uint8))}

    def read(self, entry: Any, get: Get) -> shapely.Geometry:
        return shapely.from_wkb(get(entry["geometry"]).tobytes())

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        require(are_moderate(shapely.get_coordinates(value)), name)


@dataclass
class Geometries(EntryType):
    """An array of geometries, as one collection."""

    size: Size

    def write(self, value: Any, put: Put) -> Any:
        if not len(value):
            return {"objects": []}
        return {"geometries": Geometry().write(shapely.geometrycollections(value), put)}

    def read(self, entry: Any, get: Get) -> np.ndarray:
        if entry == {"objects": []}:
            return np.empty(0, object)
        return shapely.get_parts(Geometry().read(entry["geometries"], get))

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        require(_agrees(len(value), self.size, sizes), name)
        Geometry().check(value, sizes, name)


class Value(EntryType):
    """What a user chose, such as class labels: plain values and their containers."""

    def write(self, value: Any, put: Put) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        match value:
            case None | str() | int() | float():
                return value
            case pd.Interval():
                parts = [value.left, value.right, value.closed]
                return {"interval": self.write(parts, put)}
            case pd.Timestamp():
                return {"timestamp": value.isoformat()}
            case list():
                return [self.write(item, put) for item in value]
            case tuple():
                return {"tuple": self.write(list(value), put)}
            case dict():
                return {"mapping": self.write(list(value.items()), put)}
            case np.ndarray() if value.dtype == object:
                return {"objects": self.write(value.tolist(), put)}
            case np.ndarray():
                return {"array": put(value)}
        raise ValueError(
            f"a value of type {type(value).__name__} cannot be saved in a model file"
        )

    def read(self, entry: Any, get: Get) -> Any:
        match entry:
            case list():
                return [self.read(item, get) for item in entry]
            case {"interval": items}:
                return pd.Interval(*self.read(items, get))
            case {"timestamp": text}:
                return pd.Timestamp(text)
            case {"tuple": items}:
                return tuple(self.read(items, get))
            case {"mapping": items}:
                return dict(self.read(items, get))
            case {"objects": items}:
                return np.fromiter(self.read(items, get), object)
            case {"array": number}:
                return get(number)
            case dict():
                raise ValueError(f"unknown entry with keys {list(entry)[:3]}")
        return entry


def record(name: str, /, **fields: Any) -> Entry:
    """The JSON entry of a record."""
    return {"record": name, "fields": fields}


def records(entry: Any, name: str) -> Iterator[Entry]:
    """The fields of every record of one name, at any depth."""
    if isinstance(entry, dict):
        for part in entry.values():
            yield from records(part, name)
        if entry.get("record") == name:
            yield entry["fields"]
    elif isinstance(entry, list):
        for part in entry:
            yield from records(part, name)


class Renamed(NamedTuple):
    """A field whose attribute in memory has another name than it has in the file."""

    attribute: str
    kind: EntryType


class Record(EntryType):
    """An object with named fields."""

    def __init__(self, name: str, cls: type, /, **fields: EntryType | Renamed) -> None:
        self.name = name
        self.cls = cls
        self.fields = {
            key: field if isinstance(field, Renamed) else Renamed(key, field)
            for key, field in fields.items()
        }
        self._sizes_of: Callable[[Any], Sizes] = lambda value: {}

    def write(self, value: Any, put: Put) -> Any:
        fields = {
            key: field.kind.write(getattr(value, field.attribute), put)
            for key, field in self.fields.items()
        }
        return record(self.name, **fields)

    def read(self, entry: Any, get: Get) -> Any:
        whole = f"a whole {self.name}"
        _expect(entry["record"] == self.name, whole)
        _expect(set(entry["fields"]) == set(self.fields), whole)
        attributes = {
            field.attribute: field.kind.read(entry["fields"][key], get)
            for key, field in self.fields.items()
        }
        return self.cls(**attributes)

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        for key, field in self.fields.items():
            part = getattr(value, field.attribute)
            field.kind.check(part, sizes, f"values of {self.name}.{key}")
        sizes |= self._sizes_of(value)

    def with_sizes(self, sizes_of: Callable[[Any], Sizes]) -> "Record":
        """Name sizes that follow from the whole record, for the entries after it."""
        self._sizes_of = sizes_of
        return self


class OneOf(EntryType):
    """Any of several records."""

    def __init__(self, *records: Record) -> None:
        self.by_class = {record.cls: record for record in records}
        self.by_name = {record.name: record for record in records}

    def write(self, value: Any, put: Put) -> Any:
        return self.by_class[type(value)].write(value, put)

    def read(self, entry: Any, get: Get) -> Any:
        return self.by_name[entry["record"]].read(entry, get)

    def check(self, value: Any, sizes: Sizes, name: str) -> None:
        self.by_class[type(value)].check(value, sizes, name)


TEXT = Plain(str)
FLAG = Plain(bool)
LABEL = Plain(str, int)
NUMBER = Number()
