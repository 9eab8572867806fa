"""From an owner's own file to numbers: formats, the rules for cells, and recipes."""
