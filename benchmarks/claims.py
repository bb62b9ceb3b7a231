"""python -m benchmarks.claims: rebuilds docs/claims.md. Exits 1 if a verdict no longer holds."""

import sys
from pathlib import Path

from tests.reference.claims import CASES

PAGE = Path(__file__).parents[1] / "docs" / "claims.md"
HEADER = (
    "| Source | Experiment | Claim | Measured | Reproduces |\n| --- | --- | --- | --- | --- |\n"
)


def rebuild_table():
    lines, changed = [], []
    for case in CASES:
        measured, is_reproduced = case.run_experiment()
        verdict = case.verdict if is_reproduced else "**changed**"
        lines.append(
            f"| {case.source} | {case.experiment} | {case.claim} | {measured} | {verdict} |\n"
        )
        if not is_reproduced:
            changed.append(case.experiment)
        print(lines[-1], end="", flush=True)
    introduction = PAGE.read_text(encoding="utf-8").partition(HEADER)[0]
    PAGE.write_text(introduction + HEADER + "".join(lines), encoding="utf-8")
    sys.exit("\n".join(f"CHANGED: {name}" for name in changed) or 0)


rebuild_table()
