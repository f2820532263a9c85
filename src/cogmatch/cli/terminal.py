"""Terminal output. Control characters in untrusted text are replaced."""

import logging
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cogmatch.protocol.text import sanitize_text as sanitize_text

if TYPE_CHECKING:
    from rich.console import Console

FAULT_COLUMNS = ("fallbacks", "late", "invalid", "disconnects")


def print_status(message: str) -> None:
    """Print to stderr, because stdout is reserved for results."""
    print(sanitize_text(message), file=sys.stderr, flush=True)


def print_error(error: object) -> None:
    print_status(f"error: {error}")


def open_link(label: str, link: str) -> None:
    """Print `link` and open it in a browser, on a thread because `webbrowser.open` can block."""
    import threading
    import webbrowser

    print_status(f"{label}: {link}")
    threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def create_console(stderr: bool = False) -> Console:
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


class SanitizingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return sanitize_text(super().format(record))


def format_outcome(results: Mapping[str, Any]) -> str:
    return f"{results['ending']} after {results['turns']} turn{'' if results['turns'] == 1 else 's'}"


def print_results_table(title: str, results: Mapping[str, Any]) -> None:
    from rich import box
    from rich.table import Table

    columns = {"slot": range(len(results["scores"])), "cog": results["aliases"], "player": results["names"]}
    if "roles" in results:
        columns["role"] = results["roles"]
    columns["score"] = results["scores"]
    columns |= {name: results[name] for name in FAULT_COLUMNS if any(results[name])}
    columns[""] = ["winner" if won and results["turns"] else "" for won in results["win"]]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name, values in columns.items():
        table.add_column(name, justify="right" if isinstance(values[0], int) else "left", overflow="fold")
    for row in zip(*columns.values()):
        table.add_row(*map(sanitize_text, row), style="bold" if row[-1] else None)
    print(f"{title}, seed {results['seed']}: {format_outcome(results)}\n")
    create_console().print(table)
