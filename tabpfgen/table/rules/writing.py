"""Fitted weights as the text of a formula, with the roundest numbers that their errors allow."""

import re
from collections.abc import Iterator

import numpy as np

from tabpfgen._arrays import Floats
from tabpfgen.table.expressions import DAY_MINUTES, quote
from tabpfgen.table.rules.evidence import DIRTY, Sample
from tabpfgen.table.rules.regression import Fit

# Weights between units of time, which are preferred to any rounding.
_UNITS = np.array([1, 7, 24, 30.4375, 60, 365, 365.25, DAY_MINUTES, 86_400])


def write_sums(sample: Sample, j: int, fit: Fit) -> Iterator[str]:
    """Yield the sums that a fit may stand for, the simplest first."""
    x, names = sample.x, [quote(sample.name(k)) for k in fit.terms]
    is_date = [sample.columns[k].is_date for k in (j, *fit.terms)]
    has_dates = any(is_date)
    for reach in (4, 1):
        pairs = zip(fit.weights[:-1], reach * fit.errors, strict=False)
        weights = np.array([_simplest(*pair, has_dates) for pair in pairs])
        text = _write_sum(weights, names)
        yield text
        if len(names) == 2 and all(is_date[1:]) and abs(weights[0]) < 0.01:
            yield f"years({names[weights.argmin()]}, {names[weights.argmax()]})"
        yield f"floor({text})"
        if len(names) > 1 and (weights % 1).any():
            continue
        rest = x[:, j] - x[:, fit.terms] @ weights
        low, high = np.nanquantile(rest, [DIRTY, 1 - DIRTY])
        for middle in ((low + high) / 2, np.nanmedian(rest)):
            for error in np.array([0.2, 0.005]) * (high - low) + 1e-9 * abs(middle):
                if constant := _simplest(middle, error, False, reciprocal=False):
                    shifted = f"{text} {'+-'[int(constant < 0)]} {_spell(abs(constant))}"
                    yield f"{_spell(constant)} {text}" if text[0] == "-" else shifted


def write_products(sample: Sample, j: int, fit: Fit) -> Iterator[str]:
    """Yield the products that a fit of logarithms may stand for."""
    powers = np.round(2 * fit.weights[:-1]) / 2
    if not powers.all() or np.abs(powers - fit.weights[:-1]).max() > 0.1:
        return
    with np.errstate(all="ignore"):
        ratios = sample.x[:, j] / np.prod(sample.x[:, fit.terms] ** powers, axis=1)
    if not len(ratios := ratios[np.isfinite(ratios) & (ratios != 0)]):
        return
    text = "".join(
        f" {'*/'[int(power < 0)]} {quote(sample.name(k))}"
        + f" ** {abs(power):g}" * int(abs(power) != 1)
        for power, k in sorted(zip(powers, fit.terms, strict=True), key=lambda p: p[0] < 0)
    )
    for error in (fit.misfit, fit.misfit / 30):
        factor = _simplest(middle := np.median(ratios), abs(middle) * error, False, False)
        yield (_spell(factor) + text).removeprefix("1 * ")


def count_numbers(text: str) -> int:
    """Count the numbers in a formula, but for squares. Any other power counts twice."""
    bare = re.sub(r"`(?:[^`]|``)*`|\b[^\W\d]\w*|\*\* 2\b(?!\.)", "", text)
    return len(re.findall(r"[\d.e]+|\*\*", bare))


def _simplest(value: float, error: float, is_timed: bool, reciprocal: bool = True) -> float:
    """Return the number with the fewest digits within the error, or one over such a number."""
    error += 1e-9 * abs(value)
    units = np.sign(value) * np.r_[_UNITS, 1 / _UNITS]
    if is_timed and np.abs(units - value).min() <= error:
        return float(units[np.abs(units - value).argmin()])
    if abs(value) <= error:
        return 0.0
    for digits in range(1, 13):
        options = float(f"{value:.{digits}g}"), 1 / float(f"{1 / value:.{digits}g}")
        for option in options[: 1 + (reciprocal and abs(value) < 1)]:
            if abs(option - value) <= error:
                return option
    return value


def _spell(number: float) -> str:
    return f"{number:.12g}"


def _write_sum(weights: Floats, names: list[str]) -> str:
    """Write a sum with its positive terms first, and a weight that all share only once."""
    size = abs(weights[0])
    if size not in (0, 1) and len(names) > 1 and (np.abs(weights) == size).all():
        return _write_sum(np.array([size]), [f"({_write_sum(weights / size, names)})"])
    text = ""
    for weight, name in sorted(zip(weights, names, strict=True), key=lambda pair: pair[0] < 0):
        times, over = _spell(abs(weight)), _spell(1 / (abs(weight) or 1))
        term = f"{name} / {over}" if len(over) + 1 < len(times) else f"{times} * {name}"
        text += f" {'+-'[int(weight < 0)]} {name if times == '1' else term}"
    return text.removeprefix(" + ").strip()
