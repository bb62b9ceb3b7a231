"""The tables of a learning result, for the terminal and the HTML report."""

import math

from analogbss.common.units import format_quantity
from analogbss.learning.result import LearningResult
from analogbss.network import Network
from analogbss.report.tables import Table, format_values


def build_result_tables(result: LearningResult) -> list[Table]:
    """Return the tables of the run, of the learned paths, and of the SIR and SDR, if any."""
    separated = result.separated
    duration = format_quantity(separated.duration, "s")
    run_row = [result.method, str(separated.channels), str(len(separated)), duration]
    tables = [Table("Learned", ("Method", "Channels", "Samples", "Duration"), [run_row])]
    if result.network:
        tables.append(_build_path_table(result.network))
    if result.sir:
        rows = [
            (stage, format_values(sir, ".1f"), format_values(result.sdr[stage], ".1f"))
            for stage, sir in result.sir.items()
        ]
        title = "Separation against the reference, for each output"
        tables.append(Table(title, ("", "SIR, dB", "SDR, dB"), rows))
    return tables


def _build_path_table(network: Network) -> Table:
    rows = []
    for path in network.paths:
        poles = [
            _format_pole(pole) for pole in sorted(path.poles.tolist(), key=abs) if pole.imag >= 0
        ]
        dc_gain = path.d + (path.c[0] / path.a[0] if path.order else 0)
        gains = f"{dc_gain:.4g}", f"{path.d:.4g}"
        rows.append((str(path.to), str(path.source), *gains, ", ".join(poles) or "none"))
    return Table("Paths", ("To", "From", "Gain at DC", "Direct gain", "Poles"), rows)


def _format_pole(pole: complex) -> str:
    """Format the frequency of `pole` (rad/s) in Hz, with the Q of a complex one."""
    frequency = format_quantity(abs(pole) / math.tau, "Hz")
    return f"{frequency} (Q {abs(pole) / -2 / pole.real:.2f})" if pole.imag > 0 else frequency
