"""Parse the quantity and the unit of a table column from its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from analogbss.errors import InputError

# Headers are NFKC-normalized, which maps the micro sign to this Greek letter.
_MU = "\N{GREEK SMALL LETTER MU}"
_PREFIX_SCALES = {"": 1.0, "k": 1e3, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12}
_PREFIX_SYMBOLS = {"kilo": "k", "milli": "m", "micro": "u", "nano": "n", "pico": "p"}
_SPELLED_PREFIX = re.compile(
    r"(?i:(kilo|milli|micro|nano|pico)[ _-]?(s|sec(?:ond)?s?|v|volts?|a|amp(?:ere)?s?))(?![a-z])"
)
_VOLTAGE_UNIT = re.compile(r"([kmunp]?)(?:v|volts?)")
_TIME_UNIT = re.compile(r"([munp]?)(?:s|secs?|seconds?)|(mins?|minutes?)|(h|hrs?|hours?)")
_OTHER_UNIT = re.compile(
    r"[kmunp]?(?:a|amps|amperes?|w|watts?)|[kmg]?(?:hz|ohms?)|db[mv]?|deg[cf]?|degrees|celsius"
    r"|rad|k?pa|rpm|pct|percent|counts?|codes?|lsb|ticks?|samples|cycles|frames|days?"
)
_BRACKETED_SUFFIX = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_TIME_NAME = re.compile(r"(?:t|time|timestamp|seconds?|x-axis)(?:$|[^a-z0-9].*)|x\(ch\d\)")
_JOINED_TIME_NAME = re.compile(r"(?:timestamp|time|elapsed|zeit|t(?=[munp]?s))(?:in)?(.+)")
_INDEX_NAME = re.compile(r"|#|n|n[or]\.?|index|samples?|points?|rows?|sequence|unnamed: 0")
_ANNOTATION_NAME = re.compile(r"(?:comment|note|remark|annotation|label|marker|event|date)s?")
_FREQUENCY_NAME = re.compile(r"freq|f\b|[kmg]?hz")
_SWEEP_NAME = re.compile(r"[vi]-sweep|temp(?![os])")
_OTHER_QUANTITY = re.compile(r"current|curr|temp|temperature|power|freq|frequency|resistance")
_SPICE_VOLTAGE = re.compile(r"\{?v\([^()]*\)(?:-v\([^()]*\))?\}?")
_SPICE_NON_VOLTAGE = re.compile(r"#branch|^@|\b(?:i[bcdegsx1-4]?|p|w|v?db|c?ph)\(")
_PORT_NAME = re.compile(r"(?:v\()?(?:e|ch(?:annel)?[ _]?)(\d{1,3})(?!\d)")
# Names that determine where a joined unit starts: `leftmV` is in mV, and `sumV` is in V.
_SIGNAL_NAME = re.compile(
    r"[abvxy]|v?(?:in|out)(?:put)?|sig(?:nal)?|volt(?:age)?|ch(?:annel)?[a-d]?|left|right|mic"
    r"|e[cemo]g|value|amp(?:litude)?|sensor|sum|main|stim"
)


class ColumnQuantity(Enum):
    """The quantity that a column holds, as far as its header shows."""

    TIME = auto()
    VOLTAGE = auto()
    INDEX = auto()
    ANNOTATION = auto()
    OTHER = auto()
    UNSPECIFIED = auto()


@dataclass(frozen=True)
class ColumnHeader:
    """A column's `name` as written, and the `unit_text` under it, if the table has a unit row."""

    name: str
    unit_text: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.unit_text})" if self.unit_text else self.name

    @property
    def has_time_name(self) -> bool:
        words = _split_words(self.name)
        is_time = bool(_TIME_NAME.fullmatch(self.name.lower())) or words[:1] == ["time"]
        return is_time and "\N{DEGREE SIGN}" not in self.name

    @property
    def unit(self) -> str:
        """The unit in lower case with a symbol for its prefix, or "" if the header has none."""
        _check_decodable(self.unit_text)
        return normalize_unit(self.unit_text) or _parse_unit(self.name)

    @property
    def quantity(self) -> ColumnQuantity:
        """The quantity by the unit, or else by the name, which instruments often mislabel."""
        name = self.name.lower()
        if is_spice_non_voltage(name):
            return ColumnQuantity.OTHER
        if _TIME_UNIT.fullmatch(unit := self.unit):
            return ColumnQuantity.TIME
        if _VOLTAGE_UNIT.fullmatch(unit):
            return ColumnQuantity.VOLTAGE
        if _SPICE_VOLTAGE.fullmatch(name) and not unit:
            return ColumnQuantity.VOLTAGE
        if _INDEX_NAME.fullmatch(name):
            return ColumnQuantity.INDEX
        if unit or any(map(_OTHER_QUANTITY.fullmatch, _split_words(self.name))):
            return ColumnQuantity.OTHER
        if self.has_time_name:
            return ColumnQuantity.TIME
        if _ANNOTATION_NAME.fullmatch(name):
            return ColumnQuantity.ANNOTATION
        return ColumnQuantity.VOLTAGE if _PORT_NAME.match(name) else ColumnQuantity.UNSPECIFIED

    def get_time_scale(self) -> float:
        """Return the seconds per unit of this column. Raise `InputError` if it is not a time."""
        if self.quantity is not ColumnQuantity.TIME:
            check_not_sweep(self.name)
            if self.quantity is not ColumnQuantity.UNSPECIFIED and not self.has_time_name:
                raise InputError(
                    f"the first column is {str(self)!r}; it must be the time in seconds"
                )
        scale = parse_time_unit(self.unit or "s")
        if scale is None:
            raise InputError(f"the column {str(self)!r} is not in s, ms, us or ns")
        self._check_units_agree()
        return scale

    def get_voltage_scale(self) -> float:
        """Return the volts per unit of this column. Raise `InputError` if it is not a voltage."""
        scale = parse_voltage_unit(self.unit or "v")
        if scale is None or self.quantity is ColumnQuantity.OTHER:
            raise InputError(
                f"the column {str(self)!r} is not in V, mV or uV. Remove it, or if it is a "
                "voltage, name it with its unit, as in 'e1 (mV)'"
            )
        self._check_units_agree()
        return scale

    def _check_units_agree(self) -> None:
        """Raise `InputError` if the unit in `name` has another scale than `unit_text`."""
        if not self.unit_text:
            return
        for parse_unit in (parse_time_unit, parse_voltage_unit):
            scales = {parse_unit(_parse_unit(self.name)), parse_unit(self.unit)}
            if None not in scales and len(scales) > 1:
                raise InputError(f"the column {self.name!r} has the unit {self.unit!r} under it")


def normalize_unit(text: str) -> str:
    """Convert a spelling such as `(milliVolts)` to `mvolts`."""
    return _abbreviate_prefixes(text).strip("()[]- ").lower()


def parse_time_unit(unit: str) -> float | None:
    """Return the seconds in a normalized `unit`, or None if it is not a unit of time."""
    if not (match := _TIME_UNIT.fullmatch(unit)):
        return None
    return 60.0 if match[2] else 3600.0 if match[3] else _PREFIX_SCALES[match[1]]


def parse_voltage_unit(unit: str) -> float | None:
    """Return the volts in a normalized `unit`, or None if it is not a unit of voltage."""
    return _PREFIX_SCALES[match[1]] if (match := _VOLTAGE_UNIT.fullmatch(unit)) else None


def is_known_unit(unit: str) -> bool:
    return any(pattern.fullmatch(unit) for pattern in (_VOLTAGE_UNIT, _TIME_UNIT, _OTHER_UNIT))


def is_spice_non_voltage(name: str) -> bool:
    """Return whether a lower-case SPICE vector name denotes a current, power or device value."""
    return bool(_SPICE_NON_VOLTAGE.search(name))


def check_not_sweep(name: str) -> None:
    """Raise `InputError` if `name`, of a table's first column, is a swept variable."""
    is_frequency = _FREQUENCY_NAME.match(name.lower())
    if is_frequency or _SWEEP_NAME.match(name.lower()):
        raise InputError(
            f"the file is a {'frequency' if is_frequency else 'DC'} sweep: the first column is "
            f"{name[:40]!r}, and it must be the time in seconds. Export a transient analysis"
        )


def sort_by_port(names: Sequence[str]) -> list[int]:
    """Return the indices of `names`, in port order if all are numbered like `e1` or `CH2`."""
    ports = [int(match[1]) for name in names if (match := _PORT_NAME.match(name.lower()))]
    indices = list(range(len(names)))
    return sorted(indices, key=ports.__getitem__) if len(ports) == len(names) else indices


def _abbreviate_prefixes(text: str) -> str:
    return _SPELLED_PREFIX.sub(
        lambda match: f" {_PREFIX_SYMBOLS[match[1].lower()]}{match[2].lower()} ",
        re.sub(f"(?i){_MU}(?=[sva])", " u", text),
    )


def _split_words(name: str) -> list[str]:
    """Split at separators, digits and camel-case boundaries, but not inside `mV` or `mA`."""
    text = re.sub(
        r"(?<![a-z])[kmunp](?:V(?:olts?)?|S(?:ecs?)?|[AW])(?![a-z])|(?<![a-z])(?:k?Hz|dB[mV]?)",
        lambda match: f" {match[0].lower()} ",
        _abbreviate_prefixes(name),
    )
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _check_decodable(text: str) -> None:
    """Reject a unit whose prefix was lost in decoding, as a micro sign in a code page is."""
    if re.search(r"(?i)\ufffd(s|secs?|v|volts?)(?![a-z])", text):
        raise InputError(f"the unit in {text!r} is not UTF-8 text; save the file as UTF-8")


def _parse_unit(name: str) -> str:
    """Return the normalized unit in a column's `name`, or ""."""
    _check_decodable(name)
    lower_name = name.lower().replace(_MU, "u")
    # The parentheses of v(node) and x(ch1) do not hold a unit.
    if _SPICE_VOLTAGE.fullmatch(lower_name) or re.fullmatch(r"x\(ch\d\)", lower_name):
        return lower_name[2:-1] if lower_name in ("v(mv)", "v(uv)") else ""
    if bracketed := _BRACKETED_SUFFIX.fullmatch(name):
        return normalize_unit(bracketed[2].removeprefix("in "))
    words = _split_words(name)
    return _find_time_unit(name, words) or _find_voltage_unit(name, words) or _find_other_unit(name)


def _find_time_unit(name: str, words: Sequence[str]) -> str:
    joined = _JOINED_TIME_NAME.fullmatch("".join(words))
    if joined and (_TIME_UNIT.fullmatch(joined[1]) or _OTHER_UNIT.fullmatch(joined[1])):
        return joined[1]
    is_time = bool({"time", "timestamp", "elapsed"} & set(words)) or words[:1] == ["t"]
    for index, word in reversed(list(enumerate(words))):
        # A bare prefix is returned so that it is rejected: `time_m` may be minutes or ms.
        if is_time and (_TIME_UNIT.fullmatch(word) or word in ("m", "u")):
            return word
        # In a channel's name, `s` and `min` are usually not units, and `5ms` is a label.
        is_suffix = index == len(words) - 1 and not re.search(r"\d[^\W_]+$", name)
        is_unambiguous = word != "s" or len(words) == 1 or "/" in name
        if is_suffix and is_unambiguous and re.fullmatch(r"[munp]?(s|secs?|seconds?)", word):
            return word
    return ""


def _find_voltage_unit(name: str, words: Sequence[str]) -> str:
    text = _abbreviate_prefixes(name).strip()
    # `e1mV` is channel e1 in mV, but `sine_100mV` may state an amplitude.
    is_amplitude = re.search(r"(?i)(?:^|[\W_]|\d\d)\d+[kmunp]v$", text)
    if is_amplitude and not re.fullmatch(r"(?i)(e|ch(annel)?)[ _]?\d+.v", text):
        raise _create_ambiguity_error(name, text[-2:])
    # A conversion from camel case splits `e1mV` into `e1m_v`.
    if words[-2:] in (["m", "v"], ["u", "v"]):
        raise _create_ambiguity_error(name, f"{words[-2]}V")
    joined = re.fullmatch(r"(?:.*[\W_\d])?([a-zA-Z]+)([kmunp]V|[mu]v|[MU]V)", text)
    if joined and words[-1] != joined[2].lower():
        if _SIGNAL_NAME.fullmatch((joined[1] + joined[2][0]).lower()):
            return "v"
        if _SIGNAL_NAME.fullmatch(joined[1].lower()):
            return joined[2].lower()
        raise _create_ambiguity_error(name, joined[2])
    if words and _VOLTAGE_UNIT.fullmatch(words[-1]):
        return words[-1]
    return next((word for word in words if re.fullmatch(r"[mu](v|volts?)", word)), "")


def _find_other_unit(name: str) -> str:
    """Return a unit of another quantity. In `mic_A`, `preAmps` and `tone_50Hz` there is none."""
    text = _abbreviate_prefixes(name).strip()
    if match := re.search(r"[(\[]([^()\[\]]+)[)\]]", text):
        return unit if is_known_unit(unit := normalize_unit(match[1])) else ""
    if match := re.fullmatch(r"(?i)i\w*?[ _/]([munp]?a)|(?:e|i|ch)\d*([munp]a)", text):
        return "" if text.lower().startswith("in") else (match[1] or match[2]).lower()
    if "\N{DEGREE SIGN}" in name or "%" in name:
        return name
    words = _split_words(name)
    is_label = not words or len(words[-1]) == 1 or re.search(r"\d[^\W_]+$", text)
    return words[-1] if not is_label and _OTHER_UNIT.fullmatch(words[-1]) else ""


def _create_ambiguity_error(name: str, unit: str) -> InputError:
    return InputError(
        f"the unit of the column {name!r} is ambiguous: it may be {unit} or V. "
        "Write the unit in parentheses, as in 'e1 (mV)'"
    )
