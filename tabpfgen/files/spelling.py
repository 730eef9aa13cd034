"""Numbers and dates read from a file's text, and new ones spelled as the file spells them."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from tabpfgen.files.numerals import read_numbers
from tabpfgen.files.reading import MISSING, find_convention, settle
from tabpfgen.files.tables import is_text
from tabpfgen.files.times import read_times
from tabpfgen.table.kinds import sort_keys
from tabpfgen.table.owners import Owners
from tabpfgen.table.suppression import is_common
from tabpfgen.table.written import unread_quantities

_FULL_WIDTH = {ord(sign) + 0xFEE0: sign for sign in "0123456789.,+-/:%"}


class Spelling:
    """Turns a file's cells into `table`, of numbers, dates and text, and new rows back.

    `decimal` and `dates` settle what the file leaves open: "." or ",", and "day-first" or
    "month-first". The columns in `as_text` are not read as anything else.
    """

    def __init__(
        self,
        cells: pd.DataFrame,
        delimiter: str,
        decimal: str | None,
        dates: str | None,
        as_text: set[str],
    ) -> None:
        self.cells, self.table = cells.copy(), cells.copy()
        # The columns whose cells are written as they were read, and not as their values.
        self._words = {n: _tidy(own) for n, own in cells.items() if is_text(own) or _spells(own)}
        texts = {n: own.drop_duplicates() for n, own in self._words.items() if n not in as_text}
        numbers = {name: read_numbers(words, len(cells)) for name, words in texts.items()}
        days = {name: read_times(words) for name, words in texts.items() if not numbers[name]}
        for name in (name for name, readings in numbers.items() if readings):
            if texts[name].str.fullmatch("[-+]?inf(inity)?", case=False).any():
                raise ValueError(
                    f"Column {name!r} holds infinity. Give a number or leave it empty."
                )
        self.decimal = decimal or find_convention(numbers)
        self.dates = dates or find_convention(days)
        # In a file that is not cut at semicolons, "1.234" has a decimal point.
        self.readings = {
            **settle(numbers, self.decimal, "--decimal", habit="" if delimiter == ";" else "."),
            **settle(days, self.dates, "--dates", habit=""),
        }
        for name, own in list(self._words.items()):
            if name in self.readings:
                self.table[name] = self.readings[name].values.reindex(own).array
            elif is_text(cells[name]):
                self.table[name] = own.mask(own == "")
            else:
                del self._words[name]

    def prefer_types(self, unless: Collection[str]) -> None:
        """Keep numbers and dates typed from now on, in the columns that lose nothing by it."""
        for name in self.readings.keys() - unless:
            is_exact = self.readings[name].is_exact and is_text(self.cells[name])
            if is_exact and self.is_blank(name).equals(self.table[name].isna()):
                self.cells[name] = self.table[name]
                del self._words[name]

    def prefer_stored(self, stored: Mapping[str, pd.Series]) -> None:
        """Keep a workbook's own cells from now on, in these columns of text among other things."""
        for name, cells in stored.items():
            self.cells[name] = cells

    def spell(
        self, new: pd.DataFrame, seed: int | None, min_count: int = 1, owners: Owners | None = None
    ) -> pd.DataFrame:
        """Return new rows as text, spelled as in the file where `min_count` people's cells agree.

        Without `owners`, each of the file's rows is another person's.
        """
        owners = Owners.one_each(len(self.table)) if owners is None else owners
        spelled, rng = {}, np.random.default_rng(seed)
        for name, values in self.table.loc[:, self.table.columns.isin(new.columns)].items():
            if name not in self._words:
                spelled[name] = new[name].array
                continue
            cells = self.cells[name]
            common = is_common(pd.factorize(cells)[0], owners, min_count)
            firsts = values[common].dropna().drop_duplicates()
            known = dict(zip(firsts, cells[firsts.index], strict=True))
            reading = self.readings.get(name) if cells.dtype != object else None
            missing = new[name].isna().to_numpy()
            words = np.empty(len(new), dtype=object)
            words[~missing] = [
                known[value]
                if value in known
                else (reading.spell(value) if reading and not isinstance(value, str) else value)
                for value in new[name][~missing]
            ]
            blanks = cells[values.isna() & common]
            words[missing] = rng.choice(blanks, missing.sum()) if len(blanks) else None
            spelled[name] = pd.Series(words, dtype=cells.dtype)
        return pd.DataFrame(spelled)

    def is_blank(self, name: str) -> pd.Series:
        """Mark a column's cells that say nothing but that they are missing."""
        blank = self.table[name].isna()
        if name in self._words:
            return blank & self._words[name].str.lower().isin(MISSING).to_numpy(bool)
        # Arrow keeps NaN apart from a missing cell.
        if self.table[name].dtype.kind == "f":
            return blank | np.isnan(self.table[name].to_numpy(float, na_value=0))
        return blank

    def stray_words(self) -> list[str]:
        """List the words in numeric columns that were read as missing, but may mean more."""
        return [
            f"{word!r} in {name}"
            for name in self.readings
            if self.table[name].hasnans
            for word in self.cells[name][self.table[name].isna() & ~self.is_blank(name)].unique()
        ]


def _spells(typed: pd.Series) -> bool:
    """Whether a Parquet column is text with numbers or dates that the estimators cannot read."""
    if typed.dtype.kind != "U" or (values := typed.dropna()).empty:
        return False
    return bool(unread_quantities(values)) and sort_keys(values.drop_duplicates()) is None


def _tidy(cells: pd.Series) -> pd.Series:
    """Drop outer spaces, and give accented letters and full-width digits one encoding."""
    cells = cells.astype("string[pyarrow]").fillna("").str.strip()
    if not cells.str.contains("[^ -~]").any():
        return cells
    return cells.str.normalize("NFC").str.translate(_FULL_WIDTH)
