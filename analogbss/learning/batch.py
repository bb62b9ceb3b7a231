"""The default method: a maximum-likelihood fit of a feedback network to a whole recording."""

from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from analogbss.errors import InputError
from analogbss.learning.base import Estimator, LearningHistory
from analogbss.learning.batch_optimizer import maximize_likelihood
from analogbss.learning.block_spectra import BlockSpectra
from analogbss.learning.diagnostics import MIN_SAMPLE_COUNT, collect_warnings
from analogbss.learning.docstrings import inherit_parameter_docs
from analogbss.learning.input_validation import check_sample_count
from analogbss.learning.path_parameters import PathParameters
from analogbss.learning.statistics import ChannelLevels
from analogbss.network import Network
from analogbss.network.stability import require_stability
from analogbss.signals import Signal

MAX_ORDER = 4
# An unstable result has its gains multiplied by this factor, at most this many times.
GAIN_REDUCTION_FACTOR = 0.95
MAX_GAIN_REDUCTIONS = 100


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class BatchFit(Estimator):
    """Fit the weights and the poles of a stable feedback network, with no tuning parameters.

    Parameters
    ----------
    order : int, default 2
        The number of poles in each path, from 0 to 4. Order 0 is a static matrix.
    """

    order: int = 2

    def _fit(self, recording: Signal) -> None:
        order = self._parse_integer("order", 0, MAX_ORDER)
        check_sample_count(recording, MIN_SAMPLE_COUNT * (recording.channels - 1) * max(order, 1))
        # The matrices are small, so BLAS threads only add contention.
        with threadpool_limits(1):
            blocks = BlockSpectra.from_recording(recording)
            result = maximize_likelihood(blocks, order)
            levels = ChannelLevels.from_recording(recording)
            self.misses_ = collect_warnings(blocks, result.paths, result.derivatives, order, levels)
        if not (result.has_converged or self.misses_):
            self.misses_ = [f"the fit did not converge in {len(result.improvements)} iterations"]
        self.model_ = _build_stable_network(result.paths, blocks)
        self.history_ = LearningHistory.from_iterations(
            result.improvements, "log-likelihood gained"
        )


def _build_stable_network(paths: PathParameters, blocks: BlockSpectra) -> Network:
    """Convert `paths` to a network, reducing their gains until its closed-loop poles are stable.

    The optimizer checks stability only on a grid of frequencies.
    """
    for _ in range(MAX_GAIN_REDUCTIONS):
        network = paths.to_network(blocks.period, blocks.scales)
        try:
            require_stability(network)
        except InputError as error:
            paths, last_error = paths.scale_gains(GAIN_REDUCTION_FACTOR), error
        else:
            return network
    raise last_error
