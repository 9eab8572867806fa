"""Measure the rows of some or all families, and rewrite their tables in docs/functions.md."""

import sys

from tests.reference import page

for name in sys.argv[1:] or page.FAMILIES:
    page.write(name)
    print(f"Rewrote {name}")
