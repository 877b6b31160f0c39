"""Where a command's words go: the report to stdout or a file, and all else to stderr."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, TextIO

from rich.console import Console
from rich.text import Text

from envprobe.cli import inputs
from envprobe.model.errors import EnvprobeError
from envprobe.model.words import plural
from envprobe.redaction.boundary import redact_text
from envprobe.render import escape, formats, screen, text
from envprobe.render.wording import phrases
from envprobe.report import contents_of
from envprobe.storage import atomic, tracefile

if TYPE_CHECKING:
    import typer

    from envprobe.launcher.launcher import OnProgress, Progress
    from envprobe.report import Report

_REPRO = ("-o", "repro")  # the flag and the format that write Python source code


def say(message: object) -> None:
    """Print a message on stderr."""
    print(escape.for_logs(escape.safe(f"envprobe: {redact_text(str(message))}")), file=sys.stderr)


def _console(stderr: bool = False) -> Console:
    # By itself, rich keeps bold and dim under NO_COLOR.
    colours: Literal["auto"] | None = None if os.environ.get("NO_COLOR") else "auto"
    return Console(stderr=stderr, highlight=False, color_system=colours)


def _encoding(stream: TextIO) -> str:
    """The terminal's encoding. Under LC_ALL=C that is ASCII, though Python would write UTF-8."""
    is_ascii_locale = os.environ.get("LC_ALL") in ("C", "POSIX")
    is_overridden = os.environ.get("PYTHONIOENCODING") or os.environ.get("PYTHONUTF8")
    if is_ascii_locale and not is_overridden:
        return "ascii"
    return stream.encoding or "utf-8"


def _print(content: str, stream: TextIO) -> None:
    try:
        stream.write(escape.encodable(content, _encoding(stream)))
        stream.flush()
    except OSError as error:
        # Send the rest nowhere, or Python would try to flush it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A reader that has left, as `head` does, is no error.
        if not isinstance(error, BrokenPipeError):
            raise EnvprobeError(
                f"Cannot print the report: {error.strerror}. Write it elsewhere with -o FILE."
            ) from None


class Destination:
    """Where the report goes, in which format, and where the trace is saved.

    Making one checks the paths. Do that before the run, so that a typo costs no training.
    `context` is that of a command that runs the user's code, whose inputs must not be replaced.
    """

    def __init__(
        self,
        format: str | None,
        output: str | None,
        save: str | None = None,
        verbose: bool = False,
        to_stderr: bool = False,
        context: typer.Context | None = None,
    ) -> None:
        self.format = formats.choose(format, output)
        self._output = output
        self._save = save
        self._verbose = verbose
        self._stream = sys.stderr if to_stderr else sys.stdout
        paths = {"-o": output, "--save": save}
        self._paths = {flag: path for flag, path in paths.items() if path}
        for path in self._paths.values():
            atomic.check_writable(path)
        if output and save and inputs.is_same_file(output, save):
            raise EnvprobeError(
                f"-o {output} would write the report over the trace. Give it another name."
            )
        if context is not None and self._paths:
            self.reject_inputs(*inputs.find_input_paths(context))
        for flag, path in self._paths.items():
            # The script may import any Python file. Only a repro script is expected to replace one.
            if path.endswith(".py") and os.path.isfile(path) and (flag, self.format) != _REPRO:
                raise EnvprobeError(
                    f"{flag} {path} would overwrite Python source code. Give {flag} another path."
                )

    def reject_inputs(self, *input_paths: str) -> None:
        """Raise EnvprobeError if the report or the trace would replace one of `input_paths`."""
        for flag, path in self._paths.items():
            inputs.reject_input_as_output(flag, path, input_paths)

    def deliver(self, report: Report, render: Callable[[str], str] | None = None) -> None:
        """Save the trace and show the report, even if saving fails. `render` replaces its own."""
        save_error = None
        try:
            if self._save:
                report.save(self._save)
        except EnvprobeError as error:
            save_error = error
        self.show_report(report, render)
        if report.failure:
            say(report.failure)
        if save_error:
            raise save_error

    def show_report(self, report: Report, render: Callable[[str], str] | None = None) -> None:
        """Only print or write the report."""
        summary, trace = contents_of(report)
        with tracefile.errors_as_corrupt_file(trace):
            whole = functools.partial(text.styled, summary)
            one_screen = functools.partial(screen.styled, summary, trace.run)
            self.show(whole if self._verbose else one_screen, render or report.render)

    def deliver_all(self, reports: Sequence[Report]) -> None:
        """Show the reports of all targets as one document."""
        if len(reports) == 1:
            self.deliver(reports[0])
            return
        contents = [contents_of(report) for report in reports]
        summaries = [each.summary for each in contents]
        whole = functools.partial(text.styled_all, summaries)
        self.show(
            styled=whole if self._verbose else functools.partial(screen.styled_all, contents),
            render=lambda name: formats.render_all(name, contents),
        )
        for summary in summaries:
            if summary.failure:
                say(f"{phrases.target(summary)}: {summary.failure}")

    def show(self, styled: Callable[[str], Text], render: Callable[[str], str]) -> None:
        """Print or write a document.

        `styled` makes it for a terminal, from the encoding. `render` makes it from a format's name.
        """
        if self.format != "text" or self._output:
            self._write(styled("utf-8").plain if self.format == "text" else render(self.format))
            return
        console = _console(stderr=self._stream is sys.stderr)
        with console.capture() as captured:
            console.print(styled(_encoding(self._stream)), end="", soft_wrap=True)
        _print(captured.get(), self._stream)

    def _write(self, content: str) -> None:
        if not self._output:
            _print(content, self._stream)
            return
        try:
            with atomic.replacing(self._output) as file:
                file.write(content.encode(errors="replace"))
        except EnvprobeError:
            _print(content, self._stream)  # so that the run is not lost
            raise


@contextlib.contextmanager
def progress_line() -> Iterator[OnProgress | None]:
    """Show the run's progress on stderr. Gives the callback, or None if that is no terminal."""
    console = _console(stderr=True)
    if not console.is_terminal:
        yield None
        return
    spinner = "dots" if _encoding(sys.stdout).lower().startswith("utf") else "line"
    with console.status("starting", spinner=spinner) as status:

        def show(progress: Progress) -> None:
            if progress.awaits_input:
                status.stop()
                return
            status.start()
            counts = f"{plural(progress.resets, 'reset')}, {plural(progress.steps, 'step')}"
            status.update(Text(escape.one_line(f"{_stage(progress)}: {counts}")))

        yield show


def _stage(progress: Progress) -> str:
    if progress.label:
        return f"rerun with {redact_text(progress.label)}"
    return f"iteration {progress.iteration}" if progress.iteration else "setup"
