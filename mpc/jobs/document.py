"""YAML as people write it: `1e-3` is a number, `010` is ten, `1:13` is text, and a repeated key is an error."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from mpc.errors import InvalidValueError
from mpc.store.atomic import file_errors

_TAG = "tag:yaml.org,2002:"
_MOST_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        None, None, f"the key {key.value!r} occurs twice: keep one", key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.removeprefix(_TAG) in ("bool", "null", "merge")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver(f"{_TAG}int", re.compile(r"[-+]?\d+(_\d+)*$"), "-+0123456789")
_Loader.add_implicit_resolver(f"{_TAG}float", re.compile(r"[-+]?(\.\d+|\d+\.?\d*)([eE][-+]?\d+)?$"), "-+.0123456789")
_Loader.add_constructor(f"{_TAG}int", lambda _, node: int(node.value))


def read_document(path: Path) -> dict[Any, Any]:
    with file_errors("read", path):
        content = path.read_bytes()
    try:
        document = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        problem = "YAML allows no tab here: use spaces" if r"'\t'" in problem else problem
        if "\xa0".encode() in content:
            problem += ". The file has a no-break space, as text from a web page may: replace it with a plain one"
        if re.search(rb":\s+\{(workspace|role)\}", content):
            problem += ". Put each path that begins with {workspace} or {role} in quotes"
        raise InvalidValueError(f"{path}{line}: {problem}") from None
    except yaml.YAMLError:
        raise InvalidValueError(f"{path} is not plain text in UTF-8: save it in that encoding") from None
    except (ValueError, RecursionError) as error:
        raise InvalidValueError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise InvalidValueError(f"{path} is not a job: it needs the keys mode, dataset, runner and phase")
    _check_size(document, path)
    return document


def _check_size(document: Any, path: Path) -> None:
    """Aliases can make a short file endless."""
    waiting = [document]
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        value = waiting.pop()
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    raise InvalidValueError(f"{path} has over {_MOST_VALUES:,} values: check for an alias that contains itself")
