"""Separators from other libraries.

Each takes the mixtures [sample, channel], and returns a function from source images to its SIR in
dB. The images [source, sample, channel] are each source's contribution to the mixtures.
"""

from functools import partial

import numpy as np
from scipy import signal
lazy from picard import picard
lazy from pyroomacoustics import bss
lazy from sklearn.decomposition import FastICA

from tests.reference.recordings import compute_best_sir

FRAME_LENGTH = 512
HOP_LENGTH = 128
ITERATION_COUNT = 50
STFT_OPTIONS = {"nperseg": FRAME_LENGTH, "noverlap": FRAME_LENGTH - HOP_LENGTH}


def _create_static_scorer(unmixing):
    return lambda images: compute_best_sir((images @ unmixing.T).var(axis=1).T)


def fit_fastica(mixtures):
    return _create_static_scorer(FastICA(random_state=0, max_iter=1000).fit(mixtures).components_)


def fit_picard(mixtures):
    whitening, rotation, _ = picard(mixtures.T, ortho=False, extended=True, random_state=0)
    return _create_static_scorer(rotation @ whitening)


def fit_frequency_domain(function_name, mixtures):
    """Fit a matrix for each STFT bin with the function `function_name` of pyroomacoustics."""
    separate = getattr(bss, function_name)
    np.random.seed(0)  # noqa: NPY002 (ILRMA draws from the global generator)
    spectra = FRAME_LENGTH * signal.stft(mixtures.T, **STFT_OPTIONS)[2].T
    _, unmixing = separate(spectra, n_iter=ITERATION_COUNT, proj_back=False, return_filters=True)
    if not np.isfinite(unmixing).all():  # ILRMA diverges on some short records.
        return _create_static_scorer(np.eye(mixtures.shape[1]))

    def compute_sir(images):
        """Project the outputs back onto each channel in turn, and return the best SIR."""
        image_spectra = signal.stft(images.swapaxes(1, 2), **STFT_OPTIONS)[2]
        outputs = np.einsum("fic,scft->isft", unmixing, image_spectra)
        projections = (
            outputs * row.T[:, None, :, None] for row in np.linalg.inv(unmixing).swapaxes(0, 1)
        )
        return max(
            compute_best_sir(signal.istft(projection, **STFT_OPTIONS)[1].var(axis=-1))
            for projection in projections
        )

    return compute_sir


BASELINES = {
    "FastICA": fit_fastica,
    "Picard": fit_picard,
    "AuxIVA": partial(fit_frequency_domain, "auxiva"),
    "ILRMA": partial(fit_frequency_domain, "ilrma"),
}
