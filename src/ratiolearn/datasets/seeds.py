"""What a generator accepts as ``random_state``."""

import numpy as np

Seed = int | np.random.Generator | None
