"""Names for the array types that pass between tasks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Labels = NDArray[np.int32]
Mask = NDArray[np.bool_]

NOISE = -1
NO_LABEL = -2
