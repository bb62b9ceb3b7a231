"""Published claims, and the experiments that test them. docs/claims.md lists the results."""

from tests.reference.claims import dynamic, papers, static  # noqa: F401
from tests.reference.claims.case import REGISTERED_CASES

# The thesis by chapter, and then the papers in the order of registration.
CASES = sorted(REGISTERED_CASES, key=lambda case: case.source if "Thesis" in case.source else "~")
