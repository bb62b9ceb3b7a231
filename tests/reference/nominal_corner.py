"""Options that restrict `verify` to the nominal corner."""


def get_nominal_corner_options(design):
    """Return keywords for `verify` that leave the nominal corner and the two capacitor corners."""
    return {
        "corners": design.variation.typical_corner,
        "supplies": design.vdd,
        "temperatures": design.library.temperature,
    }
