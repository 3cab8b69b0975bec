"""The arrays that hold an image's voxels, as (slice, row, column)."""

import numpy as np
from numpy.typing import NDArray

Volume = NDArray[np.float32]
Mask = NDArray[np.bool_]
