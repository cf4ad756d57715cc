"""What the demo shows: a screen that updates on a terminal, or else a line for each change."""

from collections import Counter, deque

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from streamnb.config import StationConfig
from streamnb.demo.feed import Delivery
from streamnb.demo.site import TOPIC, DemoSite, Message

_BLOCKS = "▁▂▃▄▅▆▇█"
_MOST_SHOWN = 120
_STYLES = {"normal": "bold black on green", "alert": "bold white on red", "unknown": "reverse"}
_ROW = "{:<18} {:>8} {:<5} {:>8} {:>6}  "


def _when(message: Message) -> str:
    return str(message["time"][:16].replace("T", " "))


def _reason(verdict: Message) -> str:
    reason = verdict["reasons"][0]
    text = f"{reason['sensor']} {reason['value']:.2f} {reason['unit']}"
    if reason["sigmas"] is None:
        return f"{text}, {reason['cause'].replace('_', ' ')}"
    return f"{text}, expected {reason['expected']:.2f} ({reason['sigmas']:+.1f} sigma)"


def _deviates(name: str, verdict: Message) -> bool:
    return any((r["sensor"], r["cause"]) == (name, "deviation") for r in verdict["reasons"])


class View:
    """A context manager that shows the verdicts which it is given."""

    def __init__(self, config: StationConfig, site: DemoSite, console: str) -> None:
        self.counts: Counter[str] = Counter()
        self._config, self._site = config, site
        self._header = [
            f"Console  {console}",
            "streamnb demo: the real service, watching a simulated dam. No reading is real.",
            f"Metrics  {site.metrics}",
            f"MQTT     {site.broker}, topics {TOPIC}/#",
        ]
        self._recent: deque[tuple[Message, Message]] = deque(maxlen=_MOST_SHOWN)
        self._news: deque[Text] = deque(maxlen=_MOST_SHOWN)
        self._alarms: list[bool] = []
        """For each alarm so far, whether it met a fault."""
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False)

    def __enter__(self) -> View:
        if self._console.is_interactive:
            self._live.start()
        else:
            print(*self._header, sep="\n", flush=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        counts = ", ".join(f"{self.counts[status]:,} {status}" for status in _STYLES)
        alarms = f"{self._alarms.count(True)} on a fault, {self._alarms.count(False)} false"
        print(f"{self.counts.total():,} verdicts: {counts}. Alarms: {alarms}.")

    def show(self, step: Delivery, verdicts: list[Message]) -> None:
        for reading, verdict in zip(step.readings, verdicts, strict=True):
            self._follow(reading, verdict, step.fault is not None)
        if self._live.is_started:
            self._live.update(self._screen(step), refresh=True)

    def _follow(self, reading: Message, verdict: Message, faulty: bool) -> None:
        was_on = bool(self._recent) and self._recent[-1][1]["alarm"]
        if verdict["status"] == "normal" and not self.counts["normal"]:
            self._tell(verdict, "ready", "green", "enough is learned to judge readings")
        if verdict["alarm"]:
            if not was_on:
                self._alarms.append(False)
                self._tell(verdict, "ALARM", "bold red", _reason(verdict))
            self._alarms[-1] |= faulty
        elif was_on:
            truth = "it caught a simulated fault" if self._alarms[-1] else "it was false"
            self._tell(verdict, "clear", "green", f"the alarm has ended; {truth}")
        self.counts[verdict["status"]] += 1
        self._recent.append((reading, verdict))

    def _tell(self, verdict: Message, word: str, style: str, text: str) -> None:
        if self._live.is_started:
            self._news.append(Text.assemble((_when(verdict), "dim"), (f" {word} ", style), text))
        else:
            print(f"{_when(verdict)}  {verdict['status']:<7} {word}  {text}", flush=True)

    def _screen(self, step: Delivery) -> Group:
        verdict, fault = self._recent[-1][1], step.fault
        status, p_alert = verdict["status"], verdict["p_alert"]
        kind = "a slow creep" if fault and fault.creep else "a sudden step"
        lines = [
            *(Text(line, "bold") for line in self._header[:2]),
            *(Text(line, "dim") for line in self._header[2:]),
            Text(),
            Text.assemble(
                f"{_when(verdict)}  ",
                (f" {status.upper():^7} ", _STYLES[status]),
                "  p_alert " + ("  -  " if p_alert is None else f"{p_alert:.3f}"),
                "  alarm ",
                (" ON ", _STYLES["alert"]) if verdict["alarm"] else "off ",
                (f"  {self.counts.total():,} readings", "dim"),
            ),
            Text.assemble(("Reason     ", "dim"), _reason(verdict)),
            Text.assemble(
                ("Simulated  ", "dim"), f"{kind} in {fault.sensor}" if fault else "no fault"
            ),
            Text(),
            *self._sensors(),
            Text(),
        ]
        room = max(self._console.height - len(lines) - 3, 1)
        lines += [*[*self._news][-room:], Text("Ctrl-C stops the demo.", "dim")]
        for line in lines:
            line.no_wrap, line.overflow = True, "ellipsis"
        return Group(*lines)

    def _sensors(self) -> list[Text]:
        heading = _ROW.format("sensor", "measured", "", "expected", "sigmas")
        shown = [*self._recent][-max(self._console.width - len(heading), 1) :]
        metrics = self._site.scrape()
        rows = [Text(f"{heading}last {len(shown)} readings", "dim")]
        for name, sensor in self._config.sensors.items():
            load = name in self._config.loads
            cells = ["(a load)" if load else "", ""]
            if (sigmas := metrics.get(("streamnb_sensor_sigmas", name))) is not None:
                cells = [f"{metrics['streamnb_sensor_expected', name]:.2f}", f"{sigmas:+.1f}"]
            values = [reading[name] for reading, _ in self._recent]
            low, span = min(values), max(values) - min(values) or 1
            row = Text()
            text = _ROW.format(name, f"{values[-1]:.2f}", sensor.unit, *cells)
            row.append(text, "bold red" if _deviates(name, shown[-1][1]) else "")
            for reading, verdict in shown:
                block = _BLOCKS[round((reading[name] - low) / span * (len(_BLOCKS) - 1))]
                row.append(block, "red" if _deviates(name, verdict) else "blue" if load else "cyan")
            rows.append(row)
        return rows
