import json
from pathlib import Path

import numpy as np

from tests.parties import locally


def test_the_notebook_runs_and_shows_the_overflow(capsys):
    notebook = json.loads((Path(__file__).parents[2] / "examples/local_session.ipynb").read_text())
    code = "\n".join("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code")
    names = {}
    locally(exec, code + "\nmedian = np.median(salaries).reveal()", names)
    assert "a product is" in capsys.readouterr().out
    assert np.isclose(names["median"], np.exp(11), rtol=0.05)
