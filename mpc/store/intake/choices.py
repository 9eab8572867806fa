"""From what an owner asks for to a recipe, with a pass over the file where categories or statistics are needed."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from mpc.errors import InvalidValueError
from mpc.store.description import random_id
from mpc.store.intake.cells import Reals
from mpc.store.intake.recipe import MAX_CATEGORIES, Column, Recipe, Scaling
from mpc.store.intake.source import Source, TableError
from mpc.store.intake.table import OwnerTable, find_column, no_rows


@dataclasses.dataclass(frozen=True, kw_only=True)
class Choices:
    """Each field is the option of the same name."""

    columns: Sequence[str] = ()
    id: str | None = None
    one_hot: Sequence[str] = ()
    standardize: Sequence[str] = ()
    fill: Sequence[str] = ()
    replace: Sequence[str] = ()
    recipe: Recipe | None = None
    unknown_as_zero: bool = False

    @property
    def makes_recipe(self) -> bool:
        return self.recipe is None and bool(self.one_hot or self.standardize or self.fill or self.replace)

    @property
    def needs_survey(self) -> bool:
        return bool(self.one_hot or self.standardize or any(rule.endswith("mean") for rule in self.fill))


def prepare(source: Source, choices: Choices, advance: Callable[[int], None] = lambda rows: None) -> OwnerTable:
    """`advance` is told of the rows read, if `choices.needs_survey`."""
    recipe = _planned(source, choices) if choices.recipe is None else _adapted(source, choices.recipe, choices)
    return OwnerTable(
        source,
        _completed(source, recipe, choices, advance),
        choices.id,
        whole=not choices.columns and choices.recipe is None,
    )


def _chosen(names: list[str], wanted: Sequence[str], where: str) -> list[str]:
    """Names as `names` spells them. An item is one name if it fits, and otherwise a list with commas."""
    items = (name for item in wanted for name in ([item] if item in names else item.split(",")))
    return [names[find_column(names, name, where)] for name in items]


def _shared(source: Source, recipe: Recipe, wanted: Sequence[str], option: str) -> list[str]:
    names = _chosen(source.names, wanted, str(source.path))
    if missing := set(names) - {column.name for column in recipe.columns}:
        raise TableError(f"{option} names {min(missing)!r}, which is the id or not among --columns: drop or add it")
    return names


def _planned(source: Source, choices: Choices) -> Recipe:
    where = str(source.path)
    names = _chosen(source.names, choices.columns, where) or [name for name in source.names if name]
    id_name = None if choices.id is None else source.names[find_column(source.names, choices.id, where)]
    recipe = Recipe(
        columns=[Column(name=name) for name in names if name != id_name], replacements=_replacements(choices)
    )
    categorical = _shared(source, recipe, choices.one_hot, "--one-hot")
    columns = [Column(name=c.name, categories=[""]) if c.name in categorical else c for c in recipe.columns]
    return Recipe(columns=columns, replacements=recipe.replacements)


def _adapted(source: Source, recipe: Recipe, choices: Choices) -> Recipe:
    if choices.needs_survey:
        raise InvalidValueError("a recipe brings its own statistics: drop --one-hot, --standardize and --fill mean")
    by_name = {column.name: column for column in recipe.columns}
    names = _chosen(list(by_name), choices.columns, "the recipe") or list(by_name)
    return Recipe(columns=[by_name[name] for name in names], replacements=_replacements(choices) + recipe.replacements)


def _replacements(choices: Choices) -> list[dict[str, str]]:
    """Either side may hold '=', as in <=50K=0, so a rule is cut at each '=' and the cell decides which cut counts."""
    pairs: dict[str, str] = {}
    for rule in choices.replace:
        if "=" not in rule[1:]:
            raise InvalidValueError(f"--replace takes OLD=NEW, not {rule!r}")
        pairs |= {rule[:i].strip(): rule[i + 1 :].strip() for i, letter in enumerate(rule) if i and letter == "="}
    return [pairs] if pairs else []


def _fills(recipe: Recipe, rules: Sequence[str]) -> dict[str, str]:
    """VALUE is for every column of numbers that has no fill yet, and COLUMN=VALUE for one column."""
    names = [column.name for column in recipe.columns]
    fills = {}
    for rule in sorted(rules, key=lambda rule: "=" in rule):
        name, one, value = rule.rpartition("=")
        if not value.strip():
            raise InvalidValueError(f"--fill takes VALUE or COLUMN=VALUE, not {rule!r}")
        every = [column.name for column in recipe.columns if column.categories is None and column.fill is None]
        for chosen in _chosen(names, [name], "the choice of columns") if one else every:
            fills[chosen] = value.strip()
    return fills


def _with_fill(column: Column, fill: str | None) -> Column:
    if fill is None or column.categories is not None:
        return column.model_copy(update={"fill": fill or column.fill})
    try:
        number = 0.0 if fill == "mean" else float(fill)  # the survey replaces this 0
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InvalidValueError(
            f"--fill for column {column.name!r} is a number or mean, not {fill!r}; for a category write COLUMN={fill}"
        )
    return column.model_copy(update={"fill": number})


def _completed(source: Source, recipe: Recipe, choices: Choices, advance: Callable[[int], None]) -> Recipe:
    fills = _fills(recipe, choices.fill)
    columns = [_with_fill(column, fills.get(column.name)) for column in recipe.columns]
    recipe = Recipe(columns=columns, replacements=recipe.replacements)
    if not choices.needs_survey:
        return recipe
    scaled = _shared(source, recipe, choices.standardize, "--standardize")
    surveys: dict[str, _Categories | _Moments] = {}
    for column in columns:
        if column.categories is not None and column.name in scaled:
            raise InvalidValueError(f"{column.name!r} is under both --one-hot and --standardize: choose one")
        if column.categories is not None:
            surveys[column.name] = _Categories(column, source)
        elif column.name in scaled or fills.get(column.name) == "mean":
            surveys[column.name] = _Moments(column, source, column.name in scaled, fills.get(column.name) == "mean")
    _survey(OwnerTable(source, recipe, None, whole=False), list(surveys.values()), advance)
    columns = [surveys[column.name].result() if column.name in surveys else column for column in columns]
    return Recipe(columns=columns, replacements=recipe.replacements)


def _survey(table: OwnerTable, surveys: list["_Categories | _Moments"], advance: Callable[[int], None]) -> None:
    rows = 0
    for block in table.source.blocks():
        for survey in surveys:
            if isinstance(survey, _Categories):
                survey.add(table.labels(block, survey.column).unique().to_pylist())
            else:
                survey.add(table.numbers(block, survey.column))
        rows += len(block)
        advance(len(block))
    if rows == 0:
        raise no_rows(table.source)


@dataclasses.dataclass
class _Categories:
    column: Column
    source: Source
    seen: set[str] = dataclasses.field(default_factory=set)

    def add(self, labels: list[str]) -> None:
        self.seen.update(label for label in [*labels, self.column.fill] if label and isinstance(label, str))
        if len(self.seen) > MAX_CATEGORIES:
            raise TableError(
                f"{self.source.path}, column {self.column.name!r} has over {MAX_CATEGORIES:,} categories, "
                "whose names would all be public: group them, or leave it out with --columns"
            )

    def result(self) -> Column:
        return self.column.model_copy(update={"categories": sorted(self.seen)})


@dataclasses.dataclass
class _Moments:
    column: Column
    source: Source
    standardize: bool
    fill_with_mean: bool
    count: int = 0
    empty: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, values: Reals) -> None:
        present = values[~np.isnan(values)]
        self.empty += len(values) - len(present)
        if len(present):
            with np.errstate(over="ignore", invalid="ignore"):
                mean = present[0] + (present - present[0]).mean()  # exact for a constant column
                self._merge(len(present), float(mean), float(np.square(present - mean).sum()))

    def _merge(self, count: int, mean: float, squares: float) -> None:
        """Chan, Golub and LeVeque's update, which keeps its accuracy where the mean dwarfs the deviation."""
        shift, share = mean - self.mean, count / (self.count + count)
        self.squares += squares + self.count * share * shift * shift
        self.mean += shift * share
        self.count += count

    def result(self) -> Column:
        where = f"{self.source.path}, column {self.column.name!r}"
        if self.fill_with_mean and not self.count:
            raise TableError(f"{where} is empty, so it has no mean: pass --fill with a number")
        fill = self.mean if self.fill_with_mean else self.column.fill
        if self.empty and isinstance(fill, float):
            self._merge(self.empty, fill, 0.0)
        if not math.isfinite(self.mean + self.squares):
            raise TableError(f"{where} has values too large for a mean and a deviation: scale them down")
        deviation = math.sqrt(self.squares / self.count) or 1.0
        scaling = Scaling(mean=self.mean, deviation=deviation, id=random_id()) if self.standardize else None
        return Column(name=self.column.name, fill=fill, scaling=scaling)
