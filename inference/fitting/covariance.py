"""The covariance of fitted parameters, and their uncertainties."""

import math

import numpy as np

from rankgrowth.inference.fitting.intervals import LogitInterval, Uncertainty, WaldInterval
from rankgrowth.inference.fitting.parameter_space import WEIGHT_RATIO, ParameterSpace, list_prefixes
from rankgrowth.utils.array_types import Floats

MIN_CURVATURE = 1e-6  # for a direction in which the likelihood is flat


def estimate_covariance(jacobian: Floats, information: Floats) -> tuple[Floats, float]:
    """Return the coordinates' covariance, and its ratio to that of independent choices.

    Real choices are dependent and parameters drift. So this is a sandwich estimate over time
    blocks, with the model's own variances as a lower bound.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    whitening = eigenvectors / np.sqrt(np.maximum(np.abs(eigenvalues), MIN_CURVATURE))
    whitened = whitening.T @ (jacobian - jacobian.mean(axis=1, keepdims=True))
    block_covariance = whitened @ whitened.T * jacobian.shape[1] / max(jacobian.shape[1] - 1, 1)
    model_covariance, sandwich = whitening @ whitening.T, whitening @ block_covariance @ whitening.T
    covariance = sandwich + np.diag(np.maximum(np.diag(model_covariance - sandwich), 0))
    return covariance, max(1.0, float(np.linalg.eigvalsh(block_covariance).mean()))


def compute_uncertainties(
    space: ParameterSpace, point: Floats, covariance: Floats, n_blocks: int
) -> dict[str, Uncertainty]:
    """Return the uncertainty of each free parameter, by label."""
    uncertainties: dict[str, Uncertainty] = {}
    weights = space.build_components(point)[1]
    for i, axis in enumerate(space.axes):
        if axis.name != "shares":
            error = math.sqrt(covariance[i, i])
            uncertainties[axis.label] = WaldInterval(axis.declaration, point[i], error, n_blocks)
    has_weights = any(axis.name == "shares" for axis in space.axes)
    for j, prefix in enumerate(list_prefixes(space.rule) if has_weights else []):
        gradient = np.array(
            [((i == j) - weights[i]) * (name == "shares") for i, name, *_ in space.axes]
        )
        error = math.sqrt(gradient @ covariance @ gradient) * WEIGHT_RATIO.unit / (1 - weights[j])
        uncertainties[f"{prefix}share"] = LogitInterval(weights[j], error, n_blocks)
    return uncertainties
