import pytest

from analogbss import InputError
from analogbss.design.migrations import CURRENT_FORMAT, migrate_document


def rename_peak_key(document):
    return {("amplitude" if key == "peak" else key): value for key, value in document.items()}


def convert_millivolts(document):
    return document | {"amplitude": document["amplitude"] / 1000}


EXAMPLE_MIGRATIONS = (rename_peak_key, convert_millivolts)


@pytest.mark.parametrize(
    "document",
    [{"format": 1, "peak": 25}, {"format": 2, "amplitude": 25}, {"format": 3, "amplitude": 0.025}],
)
def test_migrate_document_applies_later_migrations_in_order(document):
    assert migrate_document(document, EXAMPLE_MIGRATIONS) == {"format": 3, "amplitude": 0.025}


def test_migrate_document_preserves_current_format():
    document = {"format": CURRENT_FORMAT, "amplitude": 0.025}
    assert migrate_document(document) == document


@pytest.mark.parametrize("stored_format", [None, 0, 4, 1.5, "1", [1]])
def test_migrate_document_rejects_unknown_format(stored_format):
    with pytest.raises(InputError, match="reads formats 1 to 3, not"):
        migrate_document({"format": stored_format}, EXAMPLE_MIGRATIONS)
