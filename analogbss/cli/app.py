"""The Typer application and its commands, in the order that `--help` lists them.

Command modules import everything numerical lazily, so that `--help` does not load NumPy.
"""

import typer

from analogbss.cli.adapt import run_adapt, run_cosimulate
from analogbss.cli.characterize import run_characterize
from analogbss.cli.compare import run_compare
from analogbss.cli.demo import run_demo
from analogbss.cli.export import run_bundle, run_netlist
from analogbss.cli.learn import run_learn
from analogbss.cli.map import run_map
from analogbss.cli.simulate import run_simulate
from analogbss.cli.size import run_size
from analogbss.cli.verify import run_trim, run_verify

app = typer.Typer(
    help="From a filter target or mixed signals to a subthreshold netlist, checked in ngspice.",
    epilog="Exit status: 0 success, 1 a target or limit is violated, 2 invalid input, "
    "3 simulator failure.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command("demo")(run_demo)
app.command("characterize")(run_characterize)
app.command("learn")(run_learn)
app.command("map")(run_map)
app.command("size")(run_size)
app.command("simulate")(run_simulate)
app.command("adapt")(run_adapt)
app.command("cosimulate")(run_cosimulate)
app.command("compare")(run_compare)
app.command("verify")(run_verify)
app.command("trim")(run_trim)
app.command("netlist")(run_netlist)
app.command("bundle")(run_bundle)
