"""The filter bank design kind: several filters with one input, in one subcircuit."""

from analogbss.bank.kind import BankKind
from analogbss.design.kind import register_design_kind

register_design_kind(BankKind())
