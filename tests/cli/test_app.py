import pytest
import typer.main

from analogbss.cli.app import app
from tests.helpers import invoke_cli

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_describes_every_parameter(name):
    assert f" {name} " in invoke_cli(name, "--help").stdout
    for parameter in COMMANDS[name].params:
        assert len(parameter.help.split()) >= 4 and parameter.help.endswith("."), parameter.name
