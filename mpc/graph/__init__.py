"""Programs, gradients, plans and the executor. Importing a module of gradient rules registers them."""

from mpc.graph import function_rules as function_rules
from mpc.graph import image_rules as image_rules
from mpc.graph import lookup_rules as lookup_rules
from mpc.graph import reduction_rules as reduction_rules
from mpc.graph import rules as rules
