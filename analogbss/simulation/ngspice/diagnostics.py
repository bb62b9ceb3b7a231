"""Extracts faults and their causes from what ngspice prints."""

import re

from analogbss.pdk.conventions import remove_content_suffixes

# After each of these, ngspice may continue and write plausible numbers.
_FAULT = re.compile(
    r"singular matrix|timestep too small|simulation\(s\) aborted|cannot open file|has no value"
    r"|non-existent node|\berror\b",
    re.IGNORECASE,
)
# Lines that explain a fault, but are not one on their own.
_CAUSE = re.compile(r"fatal:|doanalyses:|netlist line no|model issue", re.IGNORECASE)
# Each of these headings is followed by this many lines: the statement, then the cause.
_DETAIL_LINE_COUNTS = {"error on line": 2, "model issue on line": 2, "netlist line no": 1}
_IGNORED_PARAMETER = re.compile(r"unrecognized parameter \(([^)\s]+)\)", re.IGNORECASE)
_MAX_FAULT_COUNT, _MAX_DETAIL_LENGTH = 4, 160


def find_faults(output: str) -> list[str]:
    """Return the first distinct faults in `output`, each with its line, statement and cause."""
    if not _FAULT.search(output):
        return []
    lines = [" ".join(line.split()) for line in output.splitlines() if line.strip()]
    faults: dict[str, str] = {}
    next_index = 0
    for index, line in enumerate(lines):
        if index < next_index or not (_FAULT.search(line) or _CAUSE.search(line)):
            continue
        detail_count = next(
            (n for text, n in _DETAIL_LINE_COUNTS.items() if text in line.lower()), 0
        )
        next_index = index + 1 + detail_count
        details = [_shorten_statement(detail) for detail in lines[index + 1 : next_index]]
        message = remove_content_suffixes(" ".join([line, ": ".join(details)]).strip())
        if "valid modelname" in message:
            message += " (the model is undefined, or none of its size bins covers this w and l)"
        if not _IGNORED_PARAMETER.search(message):
            # One cause is often repeated for every transistor.
            faults.setdefault(details[-1] if details else line, message)
    return list(faults.values())[:_MAX_FAULT_COUNT]


def find_ignored_parameters(output: str) -> list[str]:
    """Return the model parameters that ngspice reported as unrecognized, in alphabetical order."""
    return sorted({name for name in _IGNORED_PARAMETER.findall(output) if name[0].isalpha()})


def _shorten_statement(line: str) -> str:
    """Messages end up in result files, so a model's parameter values are left out."""
    if line.lower().startswith(".model"):
        return " ".join(line.replace("(", " ").split()[:3])
    return line[:_MAX_DETAIL_LENGTH]
