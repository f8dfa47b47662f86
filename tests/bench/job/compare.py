"""compare.py A B: fails unless two outputs have the same probabilities.

Indices are left out, because PyTorch breaks ties in no fixed order.
"""

import sys

import h5py
import numpy as np

with h5py.File(sys.argv[1]) as a, h5py.File(sys.argv[2]) as b:
    np.testing.assert_allclose(a["probabilities"], b["probabilities"], rtol=1e-3)
