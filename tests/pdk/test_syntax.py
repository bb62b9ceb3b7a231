"""The SPICE parser, against ngspice's reading of the same text."""

import pytest

from analogbss.pdk.syntax import parse_number, split_statements
from tests.reference import testbench

LITERALS = """1.5um 1.e-6 2mil 2milli 3meg 3MEGohm 1M 1f 1F 1x 1e3k .5 +.5u -2k 1µ 1t 1g 1me 2mi
4.7nF 10pF 1E+2 5V 1ek""".split()  # noqa: SIM905


def solve_operating_point(text):
    return testbench.run_ngspice(f"title\n{text}\n.op\n.end\n")


@pytest.mark.parametrize("in_expression", [False, True])
def test_parse_number_matches_ngspice(in_expression):
    literals = LITERALS if in_expression else [*LITERALS, "1d3", "4u7"]
    template = "V{0} n{0} 0 {{{1}}}" if in_expression else "V{0} n{0} 0 {1}"
    voltages = solve_operating_point(
        "\n".join(template.format(*entry) for entry in enumerate(literals))
    )
    expected = [voltages[f"v(n{index})"][0] for index in range(len(literals))]
    actual = [parse_number(literal, in_expression=in_expression) for literal in literals]
    assert actual == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("text", ["", "w", "{1u}", "2*w", "1u+2u", "1 2", "1e999", "nan", "."])
def test_parse_number_rejects_non_literals(text):
    assert parse_number(text) is None


@pytest.mark.parametrize(
    "resistor",
    [
        "R1 a 0 r=2k",
        "R1 a 0 R = 2kOhm $ r=3k",
        "R1 a 0 r=2k;r=3k",
        "R1 a 0 r=2k // r=3k",
        "R1 a 0\n* r=3k\n\n$ r=4k\n  + r=2k",
        "R1 a 0 ; r=3k\r\n+r=2.e3",
        "R1 a \\\\\n 0 \\\\  \n r={2k}",
        "* comment \\\\\nR1 a 0 r='2mil' m=1",
    ],
)
def test_split_statements_matches_ngspice(resistor):
    text = f"I1 0 a 1\n{resistor}\nC1 a 0 1p"
    _, statement, capacitor = split_statements(text)
    assert (
        statement.positional == ["R1", "a", "0"] and capacitor.line_number == text.count("\n") + 1
    )
    assert statement.get_number("r") == pytest.approx(solve_operating_point(text)["v(a)"][0])


def test_statement_exposes_keyword_and_assignments():
    text = ".MODEL n-18 NMOS(LEVEL=8 tox='a>=b ? 1 : 2'\n+ k1 = {f(x)}, u0=3)\n.params f(x)=x w=2*l"
    model, parameters = split_statements(text)
    assert model.positional == [".MODEL", "n-18", "NMOS"] and model.last_line_number == 2
    assert model.values == {"level": "8", "tox": "'a>=b ? 1 : 2'", "k1": "{f(x)}", "u0": "3"}
    assert parameters.keyword == ".param" and parameters.assignments[0].formals == "(x)"
    assert parameters.get_number("w") is None
