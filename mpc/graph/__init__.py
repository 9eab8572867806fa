"""Programs, gradients, plans and the executor. Importing a module of gradient rules registers them."""

from mpc.graph import lookup_rules as lookup_rules
from mpc.graph import rules as rules
