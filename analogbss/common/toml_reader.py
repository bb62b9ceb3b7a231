"""Reading and validation of hand-written TOML files.

Keys are case-insensitive, and `-` is equivalent to `_`. Every failure is an `InputError` that
names the table and the key.
"""

import difflib
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    model_validator,
)

from analogbss.common.atomic_io import PathLike, read_text
from analogbss.common.units import parse_signed
from analogbss.errors import InputError

_MAX_FILE_BYTES = 1_000_000


class _TableError(InputError):
    """An invalid table. The message is a predicate, to which the table's name is prepended."""


def _get_key(field_name: str) -> str:
    return field_name.removesuffix("_")


class TomlTable(BaseModel):
    """Base model of a TOML table, to be validated with `validate_table`.

    A field's key is its name without a trailing underscore, so the field `from_` reads `from`.
    """

    model_config = ConfigDict(frozen=True, defer_build=True, alias_generator=_get_key)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        # This runs before the fields are validated, so that a misspelt key is reported with a
        # suggestion, and not as a missing key.
        if isinstance(table, cls):
            return table
        if not isinstance(table, dict):
            raise _TableError(f"must be a table of keys and values, not {table!r}")
        known_keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in (table := _normalize_keys(table)):
            if key not in known_keys:
                raise _TableError(f"has the unknown key {key!r}; {suggest_key(key, known_keys)}")
        return table


def read_toml[Result](
    file: PathLike,
    version: int,
    build: Callable[[dict[str, Any]], Result],
    default_version: int | None = None,
) -> Result:
    """Read `file`, check that its `format` is `version`, and return `build(document)`.

    `build` receives the top-level keys in lower case, without `format`. A file may omit `format`
    only if `default_version` is given. Error messages, also those of `build`, start with `file`.
    """
    text = read_text(Path(file), _MAX_FILE_BYTES)
    try:
        document = _normalize_keys(tomllib.loads(text))
        if (format_value := document.pop("format", default_version)) is None:
            raise InputError(f"the file lacks 'format'; start it with format = {version}")
        if (file_version := parse_integer(format_value, "format")) != version:
            raise InputError(
                f"this release reads format {version}, not {file_version}; upgrade analogbss"
            )
        return build(document)
    except _TableError as error:
        raise InputError(f"{file}: the file {error}") from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{file}: {error}") from None


def validate_table[Table: TomlTable](
    model: type[Table], table: Any, where: str = "the file"
) -> Table:
    """Return `table` as an instance of `model`, or raise an `InputError` for its first error.

    `where` names the table in messages. Nested tables are named by their TOML headers.
    """
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise _convert_error(error, where) from None


def validate_keys(
    table: Any, required: tuple[str, ...], defaults: Mapping[str, Any], where: str
) -> dict[str, Any]:
    """Return `table` merged over `defaults`, for a table whose keys are known only at run time.

    Rejects a missing `required` key, and a key that is neither required nor in `defaults`.
    """
    validate_table(_create_table_model(required, tuple(defaults)), table, where)
    return {**defaults, **_normalize_keys(table)}


@lru_cache(maxsize=64)
def _create_table_model(required: tuple[str, ...], optional: tuple[str, ...]) -> type[TomlTable]:
    # The fields are numbered, because a key need not be a valid attribute name.
    fields: dict[str, Any] = {
        f"key_{index}": (Any, Field(... if key in required else None, alias=key))
        for index, key in enumerate((*required, *optional))
    }
    return create_model("DynamicTable", __base__=TomlTable, **fields)


def _normalize_keys(table: Mapping[Any, Any]) -> dict[str, Any]:
    normalized: dict[str, Any] = {}
    for key, value in table.items():
        if (name := str(key).lower().replace("-", "_")) in normalized:
            raise _TableError(f"has the key {name!r} twice, in different letter case or with -")
        normalized[name] = value
    return normalized


def _convert_error(error: ValidationError, where: str) -> InputError:
    """Return the `InputError` for the first missing key in `error`, or else for its first entry."""
    details = min(error.errors(), key=lambda entry: entry["type"] != "missing")
    location, cause = details["loc"], details.get("ctx", {}).get("error")
    if isinstance(cause, _TableError):
        return InputError(f"{_format_table_name(location, where)} {cause}")
    key_indices = [index for index, part in enumerate(location) if isinstance(part, str)]
    if not key_indices:
        return cause if isinstance(cause, InputError) else InputError(f"{where}: {details['msg']}")
    table_location, key = location[: key_indices[-1]], location[key_indices[-1]]
    table_name = _format_table_name(table_location, where)
    if details["type"] == "missing":
        return InputError(f"{table_name} lacks {key!r}")
    prefix = f"{table_name}: " if table_location else ""
    if isinstance(cause, InputError):
        return type(cause)(f"{prefix}{cause}")
    if details["type"] in ("list_type", "tuple_type"):
        return InputError(f"{prefix}{key} must be a list in brackets, not {details['input']!r}")
    if details["type"] == "dict_type":
        return InputError(
            f"{prefix}{key} must be a table of keys and values, not {details['input']!r}"
        )
    return InputError(f"{prefix}{key}={details['input']!r} is invalid: {cause or details['msg']}")


def _format_table_name(location: Sequence[int | str], root_name: str) -> str:
    """Return the TOML header of the table at `location`, such as `[[path]] number 2`."""
    if not location:
        return root_name
    keys = ".".join(part for part in location if isinstance(part, str))
    return (
        f"[[{keys}]] number {index + 1}" if isinstance(index := location[-1], int) else f"[{keys}]"
    )


def suggest_key(key: str, known_keys: Iterable[str]) -> str:
    """Return a suggestion for a misspelt `key`: the closest of `known_keys`, or else all."""
    known_keys = list(known_keys)
    matches = difflib.get_close_matches(key, known_keys, 1)
    return f"did you mean {matches[0]!r}?" if matches else f"choose from {', '.join(known_keys)}"


def parse_number(value: Any, name: str) -> float:
    """Return `value` as a float. It may be text with an SI prefix, such as `"13k"`."""
    if isinstance(value, str):
        return parse_signed(value, "", name)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{name} must be a plain number, not {value!r}")
    return float(value)


def parse_integer(value: Any, name: str) -> int:
    """Return `value` as an int. It may have any form that `parse_number` accepts."""
    if not (number := parse_number(value, name)).is_integer():
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(number)


def parse_text(value: Any, name: str) -> str:
    """Return the string `value` without leading and trailing whitespace."""
    if not isinstance(value, str):
        raise InputError(f"{name} must be text in quotes, not {value!r}")
    return value.strip()


def parse_boolean(value: Any, name: str) -> bool:
    """Return `value`, which must be a bool."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, without quotes, not {value!r}")
    return value


def as_list(value: Any) -> list[Any]:
    """Return the items of a list, tuple or array, or a list that holds any other `value`."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple) else [value]


def parse_with(parser: Callable[..., Any], *arguments: Any, **options: Any) -> BeforeValidator:
    """Return a field validator that calls `parser(value, *arguments, name=key, **options)`."""

    def parse_field(value: Any, info: ValidationInfo) -> Any:
        return parser(value, *arguments, name=_get_key(info.field_name or "value"), **options)

    return BeforeValidator(parse_field)


# Field types for a TomlTable.
Number = Annotated[float, parse_with(parse_number)]
Integer = Annotated[int, parse_with(parse_integer)]
Text = Annotated[str, parse_with(parse_text)]
Boolean = Annotated[bool, parse_with(parse_boolean)]
# Annotation of a list field that also accepts a single value.
ONE_OR_MANY = BeforeValidator(as_list)
