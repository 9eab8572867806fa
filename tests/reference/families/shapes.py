from tests.reference.row import Row, reals

TITLE = "Shapes"
X = {"x": reals(shape=(4, 6))}

ROWS = [
    Row(
        "reshape ravel squeeze expand_dims atleast_1d atleast_2d atleast_3d broadcast_to broadcast_arrays copy "
        "shape ndim size",
        "f(x)",
        X,
        "any",
        calls={
            "reshape": "f(x, (3, -1))",
            "squeeze": "f(x[:1])",
            "expand_dims": "f(x, 1)",
            "broadcast_to": "f(x, (2, 4, 6))",
            "broadcast_arrays": "f(x, x[0])",
        },
    ),
    Row(
        "transpose matrix_transpose swapaxes moveaxis flip fliplr flipud roll rot90",
        "f(x)",
        X,
        "any",
        calls={"swapaxes": "f(x, 0, 1)", "moveaxis": "f(x, 0, 1)", "roll": "f(x, 2, 1)"},
    ),
    Row(
        "concatenate stack hstack vstack dstack column_stack append",
        "f([x, -x])",
        X,
        "any",
        calls={"append": "f(x, [1, 2])"},
    ),
    Row(
        "split array_split hsplit vsplit tile repeat delete pad diag diagonal tril triu",
        "f(x, 2)",
        X,
        "any; positions and counts are public",
    ),
    Row(
        "zeros_like ones_like full_like empty_like",
        "f(x)",
        X,
        "any",
        calls={"full_like": "f(x, 2.5)", "empty_like": "f(x).shape"},
    ),
]
