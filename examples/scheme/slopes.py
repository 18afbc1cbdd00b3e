"""A scheme with parameters: each head learns one slope for the keys behind a query, and one for those ahead."""

import torch
from sextant_lab.parametric import Parametric
from sextant_lab.tables import Geometry


class Slopes(Parametric, name="slopes", kind="bias"):
    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry)
        self.log_slopes = torch.nn.Parameter(2 * torch.randn(geometry.heads, 2) - 2)

    def table(self) -> torch.Tensor:
        side = (self.distances > 0).long()
        return -self.log_slopes.exp()[:, side] * self.distances.abs()
