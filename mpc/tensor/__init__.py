"""Secret arrays with NumPy's semantics. Importing a module of functions registers them."""

from mpc.tensor import adaptive as adaptive
from mpc.tensor import arithmetic as arithmetic
from mpc.tensor import contractions as contractions
from mpc.tensor import convolution as convolution
from mpc.tensor import functions as functions
from mpc.tensor import integers as integers
from mpc.tensor import linear_algebra as linear_algebra
from mpc.tensor import logic as logic
from mpc.tensor import lookup as lookup
from mpc.tensor import normalization as normalization
from mpc.tensor import ordering as ordering
from mpc.tensor import pooling as pooling
from mpc.tensor import reductions as reductions
from mpc.tensor import rounding as rounding
from mpc.tensor import shapes as shapes
from mpc.tensor import statistics as statistics
from mpc.tensor import sums as sums
from mpc.tensor import tensor as tensor
