"""A network and a learning rule as a request to the sizing flow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from analogbss.adaptive.comparison import CHECK_CYCLE_COUNT, AdaptiveComparison, compare_adaptive
from analogbss.adaptive.config import AdaptationConfig
from analogbss.adaptive.design import AdaptiveDesign
from analogbss.adaptive.sizing import get_learning_band, size_adaptive_separator
from analogbss.errors import InputError
from analogbss.pdk.process import Process
from analogbss.separator.comparison import measure_large_signal_fields
from analogbss.separator.request import NetworkRequest
from analogbss.sizing.request import SizedDesign


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveRequest(NetworkRequest[AdaptiveDesign]):
    """`adaptation_options` are the keywords of `AdaptationConfig.from_options`."""

    adaptation_options: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.requirements.target_yield:
            raise InputError(
                "--yield sizes fixed weights only. verify finds an adaptive design's yield"
            )

    def size_circuit(self, process: Process) -> SizedDesign[AdaptiveDesign]:
        network = self.network.with_time_scale(self.time_scale)
        band = get_learning_band(network, self.band)
        config = AdaptationConfig.from_options(band[0], **self.adaptation_options)
        design = size_adaptive_separator(
            network,
            process,
            self.rated_amplitude,
            self.load,
            self.resolve_target(config.default_target),
            band,
            self.time_scale,
            config,
            self.name,
            requirements=self.requirements,
        )
        return SizedDesign(design)

    def measure_design(self, sized: SizedDesign[AdaptiveDesign]) -> AdaptiveComparison:
        """Run the end of the first test scenario at transistor level."""
        design = sized.design
        comparison = compare_adaptive(
            design, cycle_count=CHECK_CYCLE_COUNT, levels=("behavioural", "transistor")
        )
        fields = measure_large_signal_fields(design, comparison.sdr, comparison.outputs)
        measured = replace(design.measured, **fields, failed_corners=self.check_corners(design))
        return replace(comparison, design=replace(design, measured=measured))
