"""The general-purpose online estimator, which has a single learning rate."""

from dataclasses import dataclass

import numpy as np

from analogbss.learning import rule_parameters
from analogbss.learning.batch import MAX_ORDER
from analogbss.learning.docstrings import inherit_parameter_docs
from analogbss.learning.initialization import create_initial_paths
from analogbss.learning.online_base import OnlineEstimator
from analogbss.learning.online_state import OnlineSetup, create_rate_multipliers
from analogbss.learning.rule_parameters import RateSchedule, RuleParameters
from analogbss.signals import Signal

# The default rate is this fraction of the poles' geometric mean frequency in rad/s, and at most
# this fraction of the sample rate.
POLE_FREQUENCY_FRACTION = 1 / 120
MAX_SAMPLE_RATE_FRACTION = 1e-3
# In units of 1 / rate: the time over which powers are averaged, and in which the rate halves.
AVERAGING_TIME = 5.0


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Online(OnlineEstimator):
    """Adapt a feedback network sample by sample, for sources of any level and distribution.

    Each output selects its nonlinearity by whether it is super-Gaussian, and gain control
    equalizes the steps of the weights. The rule needs only multipliers, leaky integrators and
    dividers.

    Parameters
    ----------
    order : int, default 2
        The number of poles in each path, from 0 to 4. It applies only without `start`.
    """

    order: int = 2
    is_feedback = True

    def create_setup(self, recording: Signal, sample_count: int) -> OnlineSetup:
        assert recording.period
        order = self._parse_integer("order", 0, MAX_ORDER)
        paths = create_initial_paths(self.start, recording, is_feedback=True, order=order)
        log_omegas = [np.log(path.a[0]) / path.order for path in paths if path.order]
        rate = MAX_SAMPLE_RATE_FRACTION / recording.period
        if self.rate is not None:
            rate = self._parse_number("rate")
        elif log_omegas:
            rate = min(rate, POLE_FREQUENCY_FRACTION * float(np.exp(np.mean(log_omegas))))
        leak_fraction = min(1.0, recording.period * rate / AVERAGING_TIME)
        schedule = RateSchedule(rate, halving=AVERAGING_TIME / rate)
        return OnlineSetup(
            parameters=RuleParameters(
                rule_parameters.GAIN_CONTROL, is_feedback=True, leak_fraction=leak_fraction
            ),
            schedule=self._apply_schedule_settings(schedule),
            paths=paths,
            rate_multipliers=create_rate_multipliers(recording.channels, paths),
            input_offset=np.zeros(recording.channels),
            input_matrix=np.eye(recording.channels),
        )
