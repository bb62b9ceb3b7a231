"""The metrics that every design has. Each design kind adds its own in `Design.metrics`."""

from analogbss.common.metric import Metric, index_metrics

SHARED_METRICS = index_metrics(
    Metric("thd", "THD", "%"),
    Metric("offset", "Output offset", "V"),
    Metric("noise_rms", "Output noise", "V"),
    Metric("input_noise_rms", "Input-referred noise", "V"),
    Metric("dynamic_range", "Dynamic range", "dB", "minimum"),
    Metric("supply_rejection", "Supply rejection", "dB", "minimum"),
    Metric("power", "Power", "W"),
    Metric("area", "Area", "mm2"),
)

# These have violations, but no entry in `limits`.
YIELD = Metric("yield", "Yield", "%", "minimum")
MODEL_ERROR = Metric("model_error", "Model error", "%")
