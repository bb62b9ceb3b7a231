"""Estimate the derivatives of the log-likelihood of a network's outputs, in each frequency band.

No source model is chosen in advance. Each output has several basis score functions: of its
amplitude, of its linear-prediction error, and of that error over its local power. In each band
they are combined into the least-squares approximation of the true score, which needs only their
mean slopes (Pham and Garat's projection).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.linalg import solve_toeplitz
from scipy.ndimage import uniform_filter1d

from analogbss.common.numerics import Complexes, Floats
from analogbss.learning.block_spectra import FRAME_LENGTH, BlockSpectra
from analogbss.learning.path_parameters import PathParameters

type Singles = NDArray[np.float32]

PREDICTOR_ORDER = 12
LOCAL_POWER_WINDOW_LENGTH = 41
# Below these fractions of the mean power, a band or a pause is assumed to hold only noise, and a
# frame is assumed to be silent.
BAND_POWER_FLOOR = 1e-4
PAUSE_POWER_FLOOR = 1e-3
SILENCE_POWER_FRACTION = 1e-4
POOLED_BIN_COUNT = 300  # The number of bins from which the weights of the scores are estimated.
# The first scores are functions of the amplitude, and the others of the prediction error.
AMPLITUDE_SCORE_COUNT = 4
SCORE_COUNT = 7
_EDGE_TAPER = np.hanning(2 * FRAME_LENGTH)[:FRAME_LENGTH].astype(np.float32)
_FRAME_MEAN_WEIGHTS = np.full(FRAME_LENGTH, 1 / FRAME_LENGTH, np.float32)


@dataclass(frozen=True, eq=False)
class LikelihoodDerivatives:
    """A quadratic model of the negative log-likelihood of each band.

    Adding e[i, j] times output j to output i changes it by

        2 Re(gradient e) + hessian_diagonal |e|² + Re(coupling e e[j, i])

    Attributes
    ----------
    gradient, hessian_diagonal, coupling : ndarray
        [band, i, j].
    power : Floats
        [band, output].
    excess_fisher_information : Floats
        The fraction by which each output's Fisher information exceeds a Gaussian's.
    """

    gradient: Complexes
    hessian_diagonal: Floats
    coupling: Floats
    power: Floats
    excess_fisher_information: Floats


@dataclass(frozen=True, eq=False)
class ScoreEstimator:
    """Evaluates candidate paths on the `blocks` of one recording."""

    blocks: BlockSpectra

    def compute_output_spectra(self, paths: PathParameters) -> NDArray[np.complex64]:
        """Return the outputs [block, output, bin], by elimination vectorized over the bins."""
        matrix = paths.compute_mixing_matrix(self.blocks.omegas.astype(np.float32))
        spectra = self.blocks.spectra.copy()
        for k in range(paths.channel_count):
            inverse_pivot = 1 / matrix[k, k]
            pivot_row = matrix[k, k + 1 :] * inverse_pivot
            spectra[:, k] = spectra[:, k] * inverse_pivot
            matrix[k, k + 1 :] = pivot_row
            for i in range(paths.channel_count):
                if i != k:
                    spectra[:, i] -= matrix[i, k] * spectra[:, k]
                    matrix[i, k + 1 :] -= matrix[i, k] * pivot_row
        return spectra

    def estimate_derivatives(self, paths: PathParameters) -> LikelihoodDerivatives:
        """Estimate the derivatives at the outputs of `paths`."""
        blocks, outputs = self.blocks, self.compute_output_spectra(paths)
        block_count = len(outputs)
        density = (outputs.real**2 + outputs.imag**2).sum(axis=0)
        variance = density.mean(axis=-1, dtype=float) / block_count + 1e-30
        predictors = self._fit_prediction_error_filters(density)
        whitening_taps = (predictors / np.sqrt(variance)[:, None]).astype(np.complex64)
        whitening = whitening_taps @ self._delay_responses
        normalization = (variance**-0.5).astype(np.float32)[:, None]
        statistics = (
            self._compute_block_statistics(spectra, normalization, whitening) for spectra in outputs
        )
        gram, cross_products, slopes, slope_weighted_power, frame_power = (
            np.sum(values, 0) for values in zip(*statistics, strict=True)
        )
        # The slope of a score of the prediction error passes through the predictor twice.
        delays = np.exp(-1j * np.outer(np.arange(PREDICTOR_ORDER + 1), blocks.band_centres))
        predictor_gains = np.abs(predictors @ delays)[..., None] ** 2
        slope_gains = np.where(np.arange(SCORE_COUNT) < AMPLITUDE_SCORE_COUNT, 1.0, predictor_gains)
        slopes = slopes[:, None] * slope_gains / block_count
        whitened_density = density * np.abs(whitening) ** 2
        weights = self._solve_score_weights(gram / block_count, slopes, whitened_density)

        gradient = np.einsum("ibk,ibkj->bij", weights * normalization[:, None], cross_products)
        power = blocks.sum_bands(density).T + 1e-30
        self_gradient = np.einsum("bii->bi", gradient).real.clip(0)
        # Outputs that are still mixed pause together, so one output's score is steepest when the
        # others have little power. The slopes are therefore weighted by short-time power.
        frame_bins = np.rint(blocks.band_centres * FRAME_LENGTH / (2 * np.pi)).astype(int)
        weighted_slopes = (slope_weighted_power / (frame_power + 1e-30))[..., frame_bins]
        effective_slopes = np.maximum(
            np.einsum("ibk,ikjb->bij", weights * slope_gains, weighted_slopes),
            1e-3 * np.abs(weights * slopes).sum(axis=-1).T[..., None],
        )
        hessian_diagonal = effective_slopes / variance[:, None] * power[:, None]
        coupling = np.sqrt(self_gradient[:, :, None] * self_gradient[:, None])
        fisher_information = (weights * slopes).sum(axis=-1).T / variance * power
        gaussian_information = (power * self_gradient).sum(axis=0) + 1e-30
        information_ratio = (power * fisher_information).sum(axis=0) / gaussian_information
        return LikelihoodDerivatives(
            gradient, hessian_diagonal, coupling, power, information_ratio - 1
        )

    def _compute_block_statistics(
        self,
        spectra: NDArray[np.complex64],
        normalization: Singles,
        whitening: NDArray[np.complex64],
    ) -> tuple[Any, ...]:
        """Return five statistics of the output `spectra` of one block.

        They are the band products of the scores with each other, and with the outputs; the scores'
        mean slopes; the sum over frames of each slope times each output's power spectrum; and the
        sum over frames of that power spectrum.
        """
        length, valid_samples = self.blocks.length, self.blocks.valid_samples
        waveforms: Any = fft.irfft(
            np.stack([spectra * normalization, spectra * whitening]), length, norm="ortho"
        )
        y, prediction_error = waveforms[..., valid_samples]
        scores = np.zeros((len(spectra), SCORE_COUNT, length), np.float32)
        slopes = _evaluate_scores(y, prediction_error, scores[..., valid_samples])
        slopes *= np.float32(y.shape[1] / length)
        score_spectra: Any = fft.rfft(scores, norm="ortho")
        score_spectra[:, AMPLITUDE_SCORE_COUNT:] *= (whitening.conj() / normalization)[:, None]
        interleaved = score_spectra.view(np.float32)
        gram = self.blocks.sum_band_products(interleaved, interleaved).astype(float)
        cross_products = self.blocks.sum_band_products(score_spectra, spectra.conj()).conj()

        window = np.hanning(FRAME_LENGTH).astype(np.float32)
        frame_spectra: Any = fft.rfft(y.reshape(len(y), -1, FRAME_LENGTH) * window)
        frame_power = frame_spectra.real**2 + frame_spectra.imag**2
        # A frame in which every output is silent has no information, however steep the score.
        silence_power = np.float32(SILENCE_POWER_FRACTION * FRAME_LENGTH)
        slopes *= np.minimum(frame_power.mean(axis=(0, 2)) / silence_power, 1)
        return (
            gram,
            cross_products.astype(complex),
            slopes.mean(-1, dtype=float),
            (slopes[:, :, None, None] @ frame_power)[:, :, :, 0].astype(float),
            frame_power.sum(1, dtype=float),
        )

    def _solve_score_weights(
        self, gram: Floats, slopes: Floats, whitened_density: Singles
    ) -> Floats:
        """Return the least-squares weights [output, band, score] of the basis scores."""
        blocks = self.blocks
        slope_sums = slopes * blocks.band_widths[:, None]
        gram = gram + BAND_POWER_FLOOR * slope_sums[..., None] * slopes[..., None, :]
        # Each band is pooled with its neighbours. Spectral lines reduce the effective number of
        # bins, so a high spectral kurtosis widens the pool.
        mean_square = np.square(whitened_density, dtype=float).mean(axis=1)
        kurtosis = mean_square / (whitened_density.mean(axis=1) ** 2 + 1e-30)
        min_radius = POOLED_BIN_COUNT / 2 / len(blocks.spectra) * (kurtosis[:, None] / 2) ** 1.5
        radius = np.maximum(min_radius, 1.6 * blocks.band_widths)[..., None]
        centre_bins = blocks.band_centres / blocks.omegas[1]
        distances = np.abs(centre_bins - np.maximum(centre_bins[:, None], radius))
        pooling = (distances <= radius).astype(float)
        pooled_gram = (pooling @ gram.reshape(*gram.shape[:2], -1)).reshape(gram.shape)
        pooled_gram += np.eye(SCORE_COUNT) * (1e-5 * pooled_gram + 1e-20)
        weights = np.linalg.solve(pooled_gram, (pooling @ slope_sums)[..., None])[..., 0]
        # A band with far more power than its neighbours, as with hum or rumble, is down-weighted.
        score_power = np.einsum("ibk,ibkl,ibl->ib", weights, gram, weights) + 1e-30
        attenuation = (2 * (weights * slope_sums).sum(axis=-1) / score_power).clip(0, 1)
        return np.asarray(weights * attenuation[..., None])

    def _fit_prediction_error_filters(self, density: Singles) -> Floats:
        """Return each output's prediction-error filter, scaled to preserve the output's power."""
        regularization = 1e-30 * np.eye(1, PREDICTOR_ORDER + 1)
        autocorrelations = density.astype(float) @ self._lag_cosines + regularization
        autocorrelations[:, 0] *= 1 + BAND_POWER_FLOOR
        taps = np.array([solve_toeplitz(row, np.eye(len(row))[0]) for row in autocorrelations])
        return np.asarray(taps * np.sqrt(autocorrelations[:, :1] / taps[:, :1]))

    @cached_property
    def _delay_responses(self) -> NDArray[np.complex64]:
        """The frequency response of each delay of the predictor, [delay, bin]."""
        unit_delay = np.exp(-1j * self.blocks.omegas).astype(np.complex64)
        responses = np.vander(unit_delay, PREDICTOR_ORDER + 1, increasing=True)
        return np.ascontiguousarray(responses.T, np.complex64)

    @cached_property
    def _lag_cosines(self) -> Floats:
        """The matrix [bin, lag] that converts a power spectrum to an autocorrelation."""
        return np.asarray(np.cos(np.outer(self.blocks.omegas, np.arange(PREDICTOR_ORDER + 1))))


def _evaluate_scores(y: Singles, prediction_error: Singles, scores: Singles) -> Singles:
    """Fill `scores` [output, score, sample], and return their mean slopes [output, score, frame].

    Scores 0 to 3 are y, and its smoothed sign, cube and ninth power. Scores 4 to 6 are the smoothed
    sign and the cube of `prediction_error`, and its ratio to its local power.
    """
    slopes = np.ones((*scores.shape[:2], y.shape[1] // FRAME_LENGTH), np.float32)

    def average_frames(values: NDArray[Any]) -> Singles:
        return np.asarray(values.reshape(len(y), -1, FRAME_LENGTH) @ _FRAME_MEAN_WEIGHTS)

    scores[:, 0] = y
    for index, samples in ((1, y), (4, prediction_error)):
        # A smoothed sign suits a density with a sharp peak, and high powers one with sharp edges.
        inverse_magnitude = 1 / np.sqrt(samples * samples + np.float32(0.04))
        np.multiply(samples, inverse_magnitude, out=scores[:, index])
        inverse_cube = inverse_magnitude * inverse_magnitude * inverse_magnitude
        slopes[:, index] = 0.04 * average_frames(inverse_cube)
        clipped = samples.clip(-2.2, 2.2)
        square = clipped * clipped
        unclipped_square = square * (clipped == samples)
        np.multiply(square, clipped, out=scores[:, index + 1])
        slopes[:, index + 1] = 3 * average_frames(unclipped_square)
        if samples is y:
            sixth_power = square * square * square
            np.multiply(sixth_power, scores[:, 2], out=scores[:, 3])
            slopes[:, 3] = 9 * average_frames(sixth_power * unclipped_square)
    local_power = uniform_filter1d(prediction_error * prediction_error, LOCAL_POWER_WINDOW_LENGTH)
    inverse_power = 1 / (local_power.clip(0) + np.float32(PAUSE_POWER_FLOOR))
    np.multiply(prediction_error, inverse_power, out=scores[:, 6])
    slopes[:, 6] = average_frames(inverse_power - 2 / LOCAL_POWER_WINDOW_LENGTH * scores[:, 6] ** 2)
    # An abrupt edge would leak power from the strong bands into the weak ones.
    scores[..., :FRAME_LENGTH] *= _EDGE_TAPER
    scores[..., -FRAME_LENGTH:] *= _EDGE_TAPER[::-1]
    slopes[..., [0, -1]] /= 2
    return slopes
