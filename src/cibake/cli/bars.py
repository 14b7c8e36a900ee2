"""The live bars at the foot of a terminal, drawn by rich."""

from contextlib import suppress

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, ProgressColumn, SpinnerColumn, Task, TaskID, TextColumn
from rich.table import Column
from rich.text import Text

from cibake.base.words import so_far


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


class _Bar(BarColumn):
    def render(self, task: Task) -> RenderableType:  # type: ignore[override]
        return super().render(task) if task.total else ""


class _Figures(ProgressColumn):
    """How much is done, the time left or else the time taken, and what is under way."""

    def render(self, task: Task) -> Text:
        in_bytes, left = task.fields["in_bytes"], task.time_remaining
        figures = [
            so_far(task.completed, task.total, in_bytes),
            f"{task.speed / 1e6:,.1f} MB/s" if in_bytes and task.speed else "",
            f"{_clock(left)} left" if left else _clock(task.elapsed or 0),
        ]
        shown = Text.assemble("  ".join(filter(None, figures)), (f"  {task.fields['status']}", "dim"))
        shown.no_wrap, shown.overflow = True, "ellipsis"
        return shown


class Bars:
    def __init__(self) -> None:
        self._display = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            _Bar(bar_width=20),
            _Figures(Column(ratio=1)),
            console=Console(stderr=True),
            refresh_per_second=5,
            expand=True,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    @property
    def count(self) -> int:
        return len(self._display.tasks)

    def add(self, title: str, total: int | None, in_bytes: bool) -> TaskID:
        task = self._display.add_task(title, total=total or None, in_bytes=in_bytes, status="")
        self._display.start()
        return task

    def advance(self, task: TaskID, amount: int) -> None:
        with suppress(KeyError):  # after an interrupt, a thread may outlast its bar
            self._display.advance(task, amount)

    def set_status(self, text: str) -> None:
        self._display.update(self._display.task_ids[-1], status=text)

    def remove(self, task: TaskID) -> None:
        if self.count == 1:
            with suppress(OSError):  # the terminal may have been closed
                self._display.stop()
        self._display.remove_task(task)

    def print(self, line: str) -> None:
        """Above the bars."""
        self._display.console.print(Text.from_ansi(line), soft_wrap=True)
