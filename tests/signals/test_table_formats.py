"""Table layouts and column headers from instruments, loggers and simulators."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analogbss import InputError
from analogbss.signals.files import read_signal
from analogbss.signals.text_table import parse_table
from tests.helpers import DATA_DIRECTORY

CAPTURES = DATA_DIRECTORY / "captures"
CAPTURE_PHASES = 0.6 * np.arange(12)
TIME, VALUES = [0.001, 0.002, 0.003], [[0.01, -0.002], [0.02, 0.004], [-0.03, 0.0]]


def format_rows(template, separator=","):
    """Format the expected signal. `template` has the fields t, a, b and the row index k."""
    rows = enumerate(zip(TIME, VALUES, strict=True))
    lines = (template.format(k=k, t=t, a=a, b=b) for k, (t, (a, b)) in rows)
    return "".join(line.replace(",", separator) + "\n" for line in lines)


def assert_expected_signal(signal):
    np.testing.assert_allclose(signal.time, TIME)
    np.testing.assert_allclose(signal.values, VALUES)
    assert not signal.band_limited


@pytest.mark.parametrize(
    ("name", "start", "waveforms"),
    [
        ("settings_beside_data.csv", 0, [np.sin]),
        ("no_row_numbers.csv", -2e-4, [np.sin, lambda phase: np.cos(1.5 * phase)]),
        ("branch_current.raw", 0, [np.sin]),
    ],
)
def test_read_signal_parses_capture(name, start, waveforms):
    signal = read_signal(CAPTURES / name, 1.0)
    expected = 0.01 * np.column_stack([waveform(CAPTURE_PHASES) for waveform in waveforms])
    np.testing.assert_allclose(signal.time, start + 1e-4 * np.arange(12), atol=1e-12)
    np.testing.assert_allclose(signal.values, expected, atol=1e-5, strict=True)


def test_read_signal_rejects_frequency_sweep_in_windows_code_page():
    with pytest.raises(InputError, match="frequency sweep"):
        read_signal(CAPTURES / "ac_export_cp1252.txt", 1.0)


def test_read_signal_ignores_undecodable_title_but_not_unit(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("At 20 °C\ntime,a,b\n" + format_rows("{t},{a},{b}"), encoding="cp1252")
    assert_expected_signal(read_signal(path, 1.0))
    for header, encoding in [
        ("time_µs,a", "cp1252"),
        ("time,e1µV", "cp1252"),
        ("time,a\ns,µV", "cp1252"),
        ("time,a", "utf-16"),
    ]:
        path.write_text(f"{header}\n0,1\n1,2\n", encoding=encoding)
        with pytest.raises(InputError, match="not UTF-8"):
            read_signal(path, 1.0)


@pytest.mark.parametrize(
    "text",
    [
        "time,label,e1,e2\n" + format_rows("{t},rest,{a},{b}"),
        "time,e1,e2,comment\n0.001,.01,-.002\n0.002,.02,.004,moved 5 cm\n0.003,-.03,0,\n",
        "time,e1,e2,comment\n" + format_rows("{t},{a},{b}"),
        "time,e1,e2,marker\n" + format_rows("{t},{a},{b},{k}"),
        "subject,time,e1,e2\n" + format_rows("S{k},{t},{a},{b}"),
        "time,elapsed_s,e1,e2\n" + format_rows("2024-05-01T10:00:0{k},{t},{a},{b}"),
        "time e1 e2 state\n" + format_rows("{t},{a},{b},ok", " "),
        format_rows("{t},{a},{b},ok", ";").replace(".", ","),
        format_rows("{t},{a},{b}", " ").replace(".", ","),
        "time,e1,e2,,Gain,10\n0.001,.01,-.002,,Rate,1000\n0.002,.02,.004\n0.003,-.03,0\n",
        '"Record Length",3,"Points",.001,.01,,"Record Length",3,"Points",.001,-.002\n'
        '"Sample Interval",1e-3,s,.002,.02,,"Sample Interval",1e-3,s,.002,.004\n'
        ",,,.003,-.03,,,,,.003,0\n",
        "Record Length,3,,.001,.01,-.002\nSample Interval,1e-3,,.002,.02,.004\n"
        "Source,CH1,,.003,-.03,0\n",
        "CH2,CH1,Start,Increment,\nVolt,Volt,1e-3,1e-3\n" + format_rows("{b},{a},"),
        '"CH1","CH2","Start","Increment","","Remarks"\nV,V,1e-3,1e-3,,ok\n'
        + format_rows("{a},{b},,,,ok"),
        "left,right,Start,Increment\n,,1e-3,1e-3\n" + format_rows("{a},{b}"),
        "CH1V,CH2V,t0 =1e-3, tInc = 1e-3,\n" + format_rows("{a},{b},,"),
        "Start,1e-3\nIncrement,1e-3\nCH1,CH2\n" + format_rows("{a},{b}"),
        "Start,1e-3\nSample Interval,1e-3\nindex,a,b\n" + format_rows("{k},{a},{b}"),
        ",CH2,CH4\nSecond,Volt,Volt\n" + format_rows("{t},{a},{b}, "),
        "Frequency (s),a,b\n" + format_rows("{t},{a},{b}"),
        "Frequency,a,b\n(s),(V),(V)\n" + format_rows("{t},{a},{b}"),
        "Sample,a,b\nms,V,V\n" + format_rows("{t}e3,{a},{b}"),
        "a,b,X [ms]\n" + format_rows("{a},{b},{t}e3"),
        "x-axis,1,2\nsecond,Volt,Volt\n0,,\n" + format_rows("{t},{a},{b}"),
        "Index TIME V(1) V(2)\n" + format_rows("{k},{t},{a},{b}", " ") + "End of Xyce(TM) Sim\n",
    ],
)
def test_parse_table_handles_layout(text):
    assert_expected_signal(parse_table(text))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_parse_table_builds_time_for_single_column(separator):
    text = "CH1,Start,Increment,\nVolt,1e-3,1e-3\n" + format_rows("{a},")
    signal = parse_table(text.replace(",", separator))
    np.testing.assert_allclose(signal.time, TIME)
    np.testing.assert_allclose(signal.values, np.array(VALUES)[:, :1])


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        *((name, 1e-3) for name in ("timeMs", "timems", "TimeMS", "tMs", "time_ms_rel", "Time/ms")),
        *((name, 1e-3) for name in ("timeInMs", "elapsedMillis", "millis", "TimeMilliseconds")),
        *((name, 1e-6) for name in ("timeUs", "timestampUs", "timeµs", "micros", "t_usec")),
        *((name, 1.0) for name in ("timeS", "timeSec", "times", "timestamp", "X", "Tempo", "s")),
        ("timeNs", 1e-9),
        ("Time (min)", 60.0),
    ],
)
def test_parse_table_scales_time_by_header(name, scale):
    np.testing.assert_allclose(parse_table(f"{name},a\n1,0\n2,1\n").time, [scale, 2 * scale])


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        *((name, 1e-3) for name in ("e1mV", "e1mv", "CH1MV", "leftMv", "leftmV", "ECGmV", "mV1")),
        *((name, 1e-3) for name in ("e1Millivolts", "e1MilliVolt", "ch_1mV", "CH1 (mV) avg")),
        *((name, 1e-6) for name in ("e1uV", "e1µV", "eegUv", "Fp1_uV_filtered", "V(uV)")),
        *((name, 1.0) for name in ("CH1V", "sumV", "inV", "env", "mic_A", "Channel A", "mic_s")),
        *((name, 1.0) for name in ("tone_50Hz", "delay_5ms", "preAmp", "v(e1mv)", "v(temp)", "I")),
        *((name, 1.0) for name in ("in(V)", "in_a", "Current sense (V)", "temporal", "T3", "F3")),
    ],
)
def test_parse_table_scales_voltage_by_header(name, scale):
    values = parse_table(f"time,{name}\n0,1\n1,2\n").values
    np.testing.assert_allclose(values, [[scale], [2 * scale]], strict=True)


@pytest.mark.parametrize(
    "name",
    [
        *("v1#branch", "I(V)", "Ix(u1:a)", "@m1[id]", "v(a)*i(r1)", "db(v(a))", "current", "I_A"),
        *("e1mA", "ch2_uA", "supplyCurrent", "loadMa", "temp_C", "T °C", "level_dB", "adcCounts"),
    ],
)
def test_parse_table_rejects_non_voltage_column(name):
    with pytest.raises(InputError, match="not in V"):
        parse_table(f"time,e1,{name}\n0,1,1\n1,2,3\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,spectrumV\n0,1\n1,2\n", "ambiguous"),
        ("time,sine_100mV\n0,1\n1,2\n", "ambiguous"),
        ("time_ms,e1m_v\n0,1\n1,2\n", "ambiguous"),
        ("label,time,a\nx,0,1\nx,1,2\nx,2,2\nTotal,3,5\n", "line 5 is a summary"),
        ("timeM,a\n0,1\n1,2\n", "not in s"),
        ("timeTicks,a\n0,1\n1,2\n", "not in s"),
        ("CH1,CH2\n0,1\n1,2\n", "must be the time"),
        ("Time,a\nHz,dB\n0,1\n1,2\n", "not in s"),
        ("CH1,CH2,Start,Increment\n0,1\n1,2\n", "must have their values"),
        ("CH1,CH2,Start,Increment\nVolt,Volt,0,0\n0,1\n1,2\n", "must be positive"),
        ("time,a,b\n10:00:01,0,1\n10:00:02,1,2\n", "time of day"),
        ("time,a,b\nfirst,0,1\nsecond,1,2\n", "'first' is not a time"),
        ("time,a,b,c\n0,1,5mV,1\n1,2,6mV,1\n", "line 2: '5mV' is not a number"),
        ("time,e1,e2\n0,1,OVERLOAD\n1,2,OVERLOAD\n", "'OVERLOAD' is not a number"),
        ("time,label,a,b\n0,x,1,1\n1,y,,2\n2,z,3,3\n", "line 3: '' is not a number"),
        ("Vertical Units,A,,0,1\n,,,1,2\n", "'Vertical Units' is 'A'"),
        ("Horizontal Units,Hz,,0,1\n,,,1,2\n", "frequency sweep"),
        ("Vertical Units,V,mV\nTIME,CH1,CH2\n0,1,2\n1,2,3\n", "'Vertical Units' is 'mV'"),
    ],
)
def test_parse_table_reports_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_table(text)


def test_parse_table_rejects_channel_that_starts_late():
    rows = [f"{index},1,{2 if index > 1500 else ''},3" for index in range(2000)]
    with pytest.raises(InputError, match="line 1503"):
        parse_table("\n".join(["time,a,b,c", *rows]))


def test_read_signal_selects_raw_vectors_by_declared_type(tmp_path):
    variables = ["time time", "E2 voltage", "load current", "temp temperature", "p1 power"]
    variables += ["v2#branch voltage", "E1_mV voltage"]
    lines = ["Title: t", "Plotname: Transient Analysis", "Flags: real", "No. Variables: 7"]
    lines += [
        "No. Points: 3",
        "Variables:",
        *(f" {index} {text}" for index, text in enumerate(variables)),
    ]
    (path := tmp_path / "in.raw").write_text(
        "\n".join([*lines, "Values:", format_rows("{k} {t} {b} 1 27 2 3 {a}")])
    )
    assert_expected_signal(read_signal(path, 1.0))


@given(
    st.sampled_from([",", ";", "\t"]),
    st.permutations(["timeMs", "e1mV", "e2 (uV)", "status"]),
    st.integers(2, 30),
    st.integers(0, 2**32),
)
def test_parse_table_is_invariant_to_column_order(separator, names, row_count, seed):
    values = np.random.default_rng(seed).normal(size=(row_count, 2)) / 100
    time = np.arange(row_count) / 1000
    columns = {"timeMs": 1e3 * time, "e1mV": 1e3 * values[:, 0], "e2 (uV)": 1e6 * values[:, 1]}
    columns["status"] = ["ok"] * row_count
    rows = [names, *zip(*(columns[name] for name in names), strict=True)]
    signal = parse_table("\n".join(separator.join(map(str, row)) for row in rows))
    np.testing.assert_allclose(signal.time, time)
    np.testing.assert_allclose(signal.values, values)


CELLS = ["", "0", "1", "2.5", "-3e-3", "time", "CH1", "Start", "Increment", "Volt", "ms", "t0=1"]
CELLS += ["Record Length", "Vertical Units", "10:00", '"', "#", "nan", "1e999", "x", "(", "e1mV"]


@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=6), st.sampled_from(",; \t|")
)
def test_parse_table_raises_only_input_error(rows, separator):
    try:
        signal = parse_table("\n".join(map(separator.join, rows)))
    except InputError:
        return
    assert np.isfinite(signal.values).all() and (np.diff(signal.time) > 0).all()
