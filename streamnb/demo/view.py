"""What the demo shows: a screen that updates on a terminal, or else a line for each change."""

from collections import Counter, deque
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from streamnb.config import StationConfig
from streamnb.demo.feed import Step
from streamnb.demo.site import TOPIC, Message, Site

_BLOCKS = "▁▂▃▄▅▆▇█"
_MOST_SHOWN = 100
_STYLES = {"normal": "bold black on green", "alert": "bold white on red", "unknown": "reverse"}


def _when(message: Message) -> str:
    return str(message["time"][:16].replace("T", " "))


def _explain(reason: Message) -> str:
    text = f"{reason['sensor']} {reason['value']:.2f} {reason['unit']}"
    if reason["sigmas"] is None:
        return f"{text}, {reason['cause'].replace('_', ' ')}"
    return f"{text}, expected {reason['expected']:.2f} ({reason['sigmas']:+.1f} sigma)"


def _deviating(verdict: Message) -> set[str]:
    return {reason["sensor"] for reason in verdict["reasons"] if reason["cause"] == "deviation"}


class View:
    """A context manager that shows the verdicts which it is given."""

    def __init__(self, config: StationConfig, site: Site) -> None:
        self.counts: Counter[str] = Counter()
        self._config, self._site = config, site
        self._header = [
            "streamnb demo: the real service, watching a simulated dam. No reading is real.",
            f"Metrics  {site.metrics}",
            f"MQTT     {site.broker}, topics {TOPIC}/#",
        ]
        self._recent: deque[tuple[Message, Message]] = deque(maxlen=_MOST_SHOWN)
        self._news: deque[Text] = deque(maxlen=_MOST_SHOWN)
        self._truth = ""
        self._alarms = 0
        self._console = Console(highlight=False)
        interactive = self._console.is_terminal and not self._console.is_dumb_terminal
        self._live = Live(console=self._console, auto_refresh=False) if interactive else None

    def __enter__(self) -> "View":
        if self._live:
            self._live.start()
        else:
            print(*self._header, sep="\n", flush=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
        counts = ", ".join(f"{self.counts[status]:,} {status}" for status in _STYLES)
        print(f"{self.counts.total():,} verdicts: {counts}. Alarms raised: {self._alarms}.")

    def show(self, step: Step, verdicts: list[Message]) -> None:
        for reading, verdict in zip(step.readings, verdicts, strict=True):
            alarm = self._recent[-1][1]["alarm"] if self._recent else False
            if verdict["status"] == "normal" and not self.counts["normal"]:
                self._tell(verdict, "ready", "green", "enough is learned to judge readings")
            if verdict["alarm"] and not alarm:
                self._alarms += 1
                self._tell(
                    verdict, "ALARM", "bold red", f"alert: {_explain(verdict['reasons'][0])}"
                )
            elif alarm and not verdict["alarm"]:
                self._tell(verdict, "clear", "green", "the alarm has ended")
            self.counts[verdict["status"]] += 1
            self._recent.append((reading, verdict))
        fault = step.fault
        kind = "a slow creep" if fault and fault.creep else "a sudden step"
        self._truth = f"{kind} in {fault.sensor}" if fault else "no fault"
        if self._live:
            self._live.update(self._screen(), refresh=True)

    def _tell(self, verdict: Message, word: str, style: str, text: str) -> None:
        line = Text.assemble((_when(verdict), "dim"), "  ", (word, style), "  ", text)
        if self._live:
            self._news.append(line)
        else:
            print(line.plain, flush=True)

    def _screen(self) -> RenderableType:
        reading, verdict = self._recent[-1]
        status, p_alert = verdict["status"], verdict["p_alert"]
        state = Text.assemble(
            f"{_when(verdict)}  ",
            (f" {status.upper():^7} ", _STYLES[status]),
            "  p_alert " + ("  -  " if p_alert is None else f"{p_alert:.3f}"),
            "  alarm ",
            (" ON ", _STYLES["alert"]) if verdict["alarm"] else "off ",
            (f"  {self.counts.total():,} readings", "dim"),
        )
        reasons = verdict["reasons"]
        lines: list[Any] = [
            Text(self._header[0], "bold"),
            *(Text(line, "dim") for line in self._header[1:]),
            Text(),
            state,
            Text.assemble(("Reason     ", "dim"), _explain(reasons[0]) if reasons else ""),
            Text.assemble(("Simulated  ", "dim"), self._truth),
        ]
        room = max(self._console.height - len(lines) - len(self._config.names) - 7, 1)
        news = [*[*self._news][-room:], Text(), Text("Ctrl-C stops the demo.", "dim")]
        for line in (*lines, *news):
            line.no_wrap, line.overflow = True, "ellipsis"
        return Group(*lines, self._table(reading), *news)

    def _table(self, reading: Message) -> Table:
        width = min(max(self._console.width - 54, 8), _MOST_SHOWN)
        recent = [*self._recent][-width:]
        metrics = self._site.scrape()
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
        table.add_column("sensor", no_wrap=True)
        table.add_column("measured unit ", justify="right", no_wrap=True)
        table.add_column("expected", justify="right", no_wrap=True)
        table.add_column("sigma", justify="right", no_wrap=True, width=5)
        table.add_column(f"last {width} readings", no_wrap=True, width=width)
        for name, sensor in self._config.sensors.items():
            values = [past[name] for past, _ in recent]
            low, span = min(values), max(values) - min(values) or 1
            colour = "blue" if name in self._config.loads else "cyan"
            spark = Text()
            for value, (_, verdict) in zip(values, recent, strict=True):
                block = _BLOCKS[round((value - low) / span * (len(_BLOCKS) - 1))]
                spark.append(block, "red" if name in _deviating(verdict) else colour)
            style = "bold red" if name in _deviating(recent[-1][1]) else None
            cells = ["load" if name in self._config.loads else "", ""]
            if (sigmas := metrics.get(("streamnb_sensor_sigmas", name))) is not None:
                cells = [f"{metrics['streamnb_sensor_expected', name]:.2f}", f"{sigmas:+.1f}"]
            table.add_row(name, f"{reading[name]:.2f} {sensor.unit:<5}", *cells, spark, style=style)
        return table
