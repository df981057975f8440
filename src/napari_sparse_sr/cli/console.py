"""What the subcommands share: messages, exit statuses, the progress bar and Ctrl-C."""

import argparse
import signal
import sys
import threading
from typing import Any, Self

from napari_sparse_sr.runtime.progress import Cancelled, Stop, Update

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


def say(text: str) -> None:
    """Tell the user something, apart from the results on standard output."""
    print(f"sparse-sr: {text}", file=sys.stderr)


def sentence(error: BaseException) -> str:
    """`error` in the command's terms."""
    text = str(error).replace("ask to overwrite it", "pass --overwrite")
    if isinstance(error, KeyboardInterrupt | Cancelled):
        text = "Interrupted."
    elif isinstance(error, MemoryError):
        text = "There is not enough memory; close other programs or use a smaller image."
    elif isinstance(error, OSError) and error.filename and error.strerror:
        text = f"{error.filename}: {error.strerror}; check the path and its permissions."
    return " ".join([text, *getattr(error, "__notes__", ())])


def add_command(commands: Any, name: str, run: Any, summary: str) -> argparse.ArgumentParser:
    """A subcommand that calls `run` with its arguments."""
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(run=run)
    return parser


def add_overwrite(parser: Any) -> None:
    """The option that allows replacing a result."""
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_quiet(parser: Any) -> None:
    """The option that hides the progress bar."""
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress bar")


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that the user gave, so that the functions' defaults hold."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


class Bar:
    """A `progress` callback that draws a bar on a terminal.

    While it is entered, the first Ctrl-C or SIGTERM ends the work in good order, by raising `Stop`
    at the next update; a second one interrupts at once.
    """

    def __init__(self, quiet: bool):
        self.stopped = False
        self._shown = not quiet and sys.stderr.isatty()
        self._bar: Any = None
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = (signal.SIGINT, signal.SIGTERM)
            self._handlers = {number: signal.signal(number, self._interrupt) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _interrupt(self, *_: object) -> None:
        if self.stopped:
            raise KeyboardInterrupt
        self.stopped = True

    def clear(self) -> None:
        """Take the bar off the screen, until the next update."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def __call__(self, update: Update) -> None:
        if self.stopped:
            raise Stop
        if not self._shown:
            return
        bar = self._bar
        if bar is None or bar.desc != update.message or bar.total != (update.total or None):
            from tqdm import tqdm

            self.clear()
            measured = "{l_bar}{bar}| {elapsed}, {remaining} left{postfix}"
            bar = self._bar = tqdm(
                desc=update.message,
                initial=update.done,
                total=update.total or None,
                leave=False,
                miniters=0,
                bar_format=measured if update.total else "{desc}: {elapsed}{postfix}",
            )
        if update.score is not None and update.baseline is not None:
            bar.set_postfix_str(f"{update.score:.2f} dB, bicubic {update.baseline:.2f} dB", False)
        bar.update(update.done - bar.n)
