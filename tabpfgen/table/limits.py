"""The largest tables and files that are accepted. Larger ones are refused before any work."""

MAX_ROWS = 100_000_000
MAX_COLUMNS = 100_000
# Relating each column to the others takes time that grows with the cube of their number.
MAX_MODELLED_COLUMNS = 5_000
MAX_CLASSES = 1_000
MAX_DENSE_CELLS = 100_000_000
MAX_FILE_BYTES = 4 * 10**9


def check_shape(n_rows: int, n_columns: int, subject: object) -> None:
    """Refuse a table that is too large to be read."""
    for count, limit, what in ((n_rows, MAX_ROWS, "rows"), (n_columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise ValueError(
                f"{subject} has {count:,} {what}, and at most {limit:,} are accepted. Give a part "
                "of it."
            )


def check_request(n_rows: float, option: str) -> None:
    """Refuse an option that asks for too many rows."""
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"{option} asks for more than {MAX_ROWS:,} rows, the most that are made at once. Ask "
            "for fewer."
        )


def check_width(n_columns: int, has_target: bool = False) -> None:
    """Refuse a table that is too wide to be modelled. A target among its columns does not count."""
    if n_columns - has_target > MAX_MODELLED_COLUMNS:
        raise ValueError(
            f"The table has {n_columns:,} columns, and at most {MAX_MODELLED_COLUMNS:,} can be "
            "modelled. Choose some first, with FeatureReducer or 'tabpfgen summarize --features'."
        )


def check_file_size(n_bytes: int, subject: object) -> None:
    """Refuse a file that is too large to be read."""
    if n_bytes > MAX_FILE_BYTES:
        raise ValueError(
            f"{subject} holds over {MAX_FILE_BYTES / 10**9:g} GB, the most that is accepted. Give "
            "a part of it."
        )
