"""The format number of design.json, and the migrations that upgrade an older document to it.

To change a stored key or its meaning, edit the models in `schema` and append one function to
`MIGRATIONS`. A new key with a default needs no migration.
"""

from collections.abc import Callable, Sequence
from typing import Any

from analogbss.errors import InputError

type Document = dict[str, Any]
type Migration = Callable[[Document], Document]

# The entry at index k converts a document of format k + 1 to format k + 2.
MIGRATIONS: tuple[Migration, ...] = ()
CURRENT_FORMAT = len(MIGRATIONS) + 1


def migrate_document(document: Document, migrations: Sequence[Migration] = MIGRATIONS) -> Document:
    """Return the parsed design.json `document` in the format that follows all `migrations`.

    Raises `InputError` if the document's "format" is missing or unknown.
    """
    stored_format, latest_format = document.get("format"), len(migrations) + 1
    if stored_format not in range(1, latest_format + 1):
        supported = f"formats 1 to {latest_format}" if migrations else "format 1"
        raise InputError(f"this release reads {supported}, not {stored_format!r}")
    for migrate in migrations[int(document["format"]) - 1 :]:
        document = migrate(document)
    return document | {"format": latest_format}
