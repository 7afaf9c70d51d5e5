"""The weights of a VGG-16, whatever file they came from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpulab.errors import DataError

GROUPS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
DENSE_WIDTHS = (512, 512, 10)
CONVOLUTIONS = sum(map(len, GROUPS))


class Layer(NamedTuple):
    name: str
    weight: np.ndarray  # (out, in, 3, 3) or (out, in)
    bias: np.ndarray


@dataclass(frozen=True)
class Weights:
    convolutions: list[Layer]
    dense: list[Layer]
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    deviation: tuple[float, ...] = (1.0, 1.0, 1.0)
    relu_logits: bool = False

    @property
    def layers(self) -> list[Layer]:
        return [*self.convolutions, *self.dense]

    def __post_init__(self) -> None:
        if (len(self.convolutions), len(self.dense)) != (CONVOLUTIONS, len(DENSE_WIDTHS)):
            raise DataError(
                f"expected {CONVOLUTIONS} convolutions and {len(DENSE_WIDTHS)} dense layers, "
                f"but found {len(self.convolutions)} and {len(self.dense)}"
            )
        inputs = 3
        for index, (name, weight, bias) in enumerate(self.layers):
            expected = (max(1, len(weight)), inputs, *((3, 3) if index < CONVOLUTIONS else ()))
            for part, found, shape in (("weight", weight, expected), ("bias", bias, expected[:1])):
                if found.shape != shape:
                    raise DataError(
                        f"expected {name}.{part} to be {shape}, but found {found.shape}"
                    )
                if not np.isfinite(found).all():
                    raise DataError(
                        f"expected finite numbers in {name}.{part}, but found NaN or infinity"
                    )
            inputs = len(weight)
