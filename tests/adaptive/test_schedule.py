"""Learning schedules: a constant rate, sequential updates, and holding the weights."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import analogbss
from analogbss import Signal
from analogbss.circuit.schedule import ClockPhase, ClockSchedule
from analogbss.simulation.behavioural.partition import Partition
from tests.reference import testbench
from tests.reference.adaptive_runs import (
    decimate_to_signal,
    measure_tracking,
    size_without_transient,
)


def test_schedule_changes_only_storage_node_equations(adaptive_design):
    circuit = adaptive_design.circuit
    partition = Partition(circuit, adaptive_design.library)
    systems = [partition.get_systems(phase) for phase in circuit.schedule.phases]
    system_counts = [len(set(map(id, block))) for block in zip(*systems, strict=True)]
    # The last block has one system for the reset, one for the pauses, and one for each rate.
    assert system_counts == [1] * (len(system_counts) - 1) + [2 + len(adaptive_design.rates)]


def test_constant_rate_tracks_changed_mixing_system(process, mixing_system):
    design = size_without_transient(process, mixing_system.with_zero_weights(), schedule="constant")
    initial_sdr, disturbed_sdr, recovered_sdr = measure_tracking(mixing_system, design, 3)
    assert len(design.rates) == 1
    assert disturbed_sdr < 15
    assert min(initial_sdr, recovered_sdr) > 28


def test_sequential_update_and_hold_agree_across_levels(process, mixing_system, tone_mixtures):
    design = size_without_transient(
        process, mixing_system.with_zero_weights(), update="sequential", hold=0.1
    )
    inputs = decimate_to_signal(tone_mixtures[1][: testbench.SAMPLE_RATE // 9])
    model_run = analogbss.adapt(design, inputs)
    # Every mixed-level netlist has the transistor switches and their clocks.
    mixed_run = analogbss.adapt(design, inputs, transistors="buffers")
    # The model omits charge injection, which is a weight of 0.02 on the smallest capacitor here.
    assert np.abs(model_run.weights.values - mixed_run.weights.values).max() < 0.03

    is_direct = np.array([name[0] == "d" for name in model_run.names])
    for slot, is_learning in ((0, is_direct), (1, ~is_direct), (3, ~is_direct)):
        times = 0.02 * slot + np.array([0.002, 0.019])
        changes = np.abs(np.diff(model_run.weights.resample_at(times).values, axis=0)[0])
        # A held weight only droops.
        assert changes[~is_learning].max() < 0.002
        assert changes[is_learning].max() > 0.02

    silence = Signal.sampled(np.zeros((11, 2)), 10)
    # The low band lets ngspice take long time steps.
    low_band_design = replace(design, band=(1, 2))
    for level in ("behavioural", "transistor"):
        held_run = analogbss.adapt(low_band_design, silence, level=level, start=model_run.state)
        voltages = design.weights.to_voltages(held_run.weights.values[[5, 10]])
        drift_rates = np.diff(voltages, axis=0)[0] * 2
        droop = drift_rates * design.weights.full_scales / design.weights.voltage_scales
        np.testing.assert_allclose(droop, design.measured.droop, rtol=0.15)


def test_sequential_update_repeats_in_standalone_deck(process, mixing_system, tone_mixtures):
    design = size_without_transient(
        process, mixing_system.with_zero_weights(), update="sequential", schedule="constant"
    )
    inputs = decimate_to_signal(tone_mixtures[1][: testbench.SAMPLE_RATE // 11])
    expected = analogbss.adapt(design, inputs).weights.values
    for options in ({"level": "macromodel"}, {"transistors": "buffer1"}):
        weights = analogbss.adapt(design, inputs, **options).weights.values
        assert np.abs(weights - expected).max() < 0.02


@given(
    st.lists(st.tuples(st.floats(0.01, 1), st.integers(0, 2)), min_size=3, max_size=6),
    st.integers(0, 2),
    st.floats(0, 9),
    st.floats(0.001, 9),
)
def test_schedule_phases_slices_and_waveforms_agree(steps, loop_length, start_time, delay):
    phases = tuple(ClockPhase(duration, (f"c{clock_index}",)) for duration, clock_index in steps)
    schedule, time = ClockSchedule(phases, loop_length), start_time + delay
    end_times, visited_phases = zip(*schedule.iterate_phases(time + 1), strict=True)
    if np.abs(np.subtract(end_times, time)).min() < 1e-4:
        # The clocks are undefined during an edge.
        return
    expected = visited_phases[np.searchsorted(end_times, time)].active_clocks

    sliced_schedule = schedule.slice_interval(start_time, delay + 0.5)
    _, last_phase = list(sliced_schedule.iterate_phases(delay))[-1]
    assert last_phase.active_clocks == expected

    waveform = schedule.build_waveform([clock_index for _, clock_index in steps])
    times, values = np.transpose(waveform.breakpoints)
    if waveform.repeat_time and time > times[-1]:
        period = times[-1] - waveform.repeat_time
        time = waveform.repeat_time + (time - waveform.repeat_time) % period
    assert (f"c{np.interp(time, times, values):g}",) == expected
