import json

from tests.helpers import invoke_cli


def test_characterize_lists_default_cells(library):
    models = json.loads(invoke_cli("characterize", "--json").stdout)["models"]
    assert len(models) == 12 and all(model["error"] < 0.02 for model in models.values())
    assert "250 nA" in invoke_cli("characterize", "converter").stdout


def test_characterize_rejects_unknown_process():
    assert "gharbi1996" in invoke_cli("characterize", "--process", "other", status=2).stderr
