"""How well streamnb detects, on default settings, beside its peers.

    python -m benchmarks.detection DATA_FOLDER [field icold gecco drains simulated ablation]

Every figure for streamnb comes from the file that `streamnb replay` writes.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import contextlib
import io
import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import pandas as pd

from benchmarks import detection_cases as cases
from benchmarks import detection_field as protocol
from benchmarks import detection_peers as peers
from streamnb.cli import main as streamnb
from streamnb.detector import classifier, cleaning, correlation, gauges, jumps, kalman
from streamnb.detector.expectation import base, regression
from streamnb.readings.block import ALERT, LABEL_NAMES, STATUS_NAMES, UNKNOWN
from streamnb.readings.units import format_duration
from streamnb.reports.scores import MONTH, Scores

SEEDS = range(100, 148)
SIMULATED_SEEDS = range(100, 103)
FIELD_SEEDS = {"wells": 2, "dam": 8}
# Each part of the method, and the patch that takes it out.
ABLATIONS = {
    "jump": [(jumps.JumpScale, "sigma", lambda _, fit, roughness: fit + np.inf)],
    "lagged loads": [(regression, "_LAG_PRIOR", 1e-12)],
    "kinks": [(regression, "_KINK_PRIOR", 1e-12)],
    "season and products": [(regression, "_PRODUCT_PRIOR", 1e-12), (base, "_SEASON_PRIOR", 1e-12)],
    "relevance of terms": [(kalman, "_RELEVANCE", (1.0, 1.0))],
    "scoring of old forecasts": [(kalman.KalmanFilter, "score", lambda *_: None)],
    "gaps in loads": [(regression.Regression, "doubt", base.Expectation.doubt)],
    "volatility": [(gauges, "_VOLATILE", 0.0)],
    "correlated sensors": [(correlation, "_SHRINK", 1.0)],
    "cleaning": [(cleaning, "WINSOR", 1e9)],
    "learned heavy tail": [(classifier, "_HABIT", 1e9)],
    "assumed heavy tail": [(classifier, "_LARGEST_TAIL", 1e-30)],
    "GaussianNB's classes": [(classifier.GaussianNB, "partial_fit", lambda *_, **__: None)],
}


def replay(case):
    """The verdict on each reading."""
    table = pd.DataFrame(case.block.values, columns=list(case.sensors))
    table["time"] = np.datetime_as_string(case.block.time.astype("M8[ns]"), "s")
    table["label"] = np.take(LABEL_NAMES, case.block.label)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("config.yaml").write_text(json.dumps({"stations": {"s": {"sensors": case.sensors}}}))
        table.to_csv("history.csv", index=False)
        command = f"replay config.yaml history.csv --out out.csv --label-delay {case.label_delay}ns"
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            streamnb(command.split(), standalone_mode=False)
        out = pd.read_csv("out.csv", dtype={"reasons": str, "label": str})
    assert len(out) == len(table)
    return out


def ours(case):
    out = replay(case)[case.scored]
    return (out["status"] == STATUS_NAMES[ALERT]).to_numpy(), out["alarm"].to_numpy()


def river(case):
    alerts = peers.river(case.block, case.label_delay)[case.scored]
    return alerts, peers.three_in_a_row(alerts)


def hst(case):
    alerts = peers.hst(case.block, case.label_delay, 0, slice(len(cases.LOADS), None))[case.scored]
    return alerts, peers.three_in_a_row(alerts)


def scores(detector, runs):
    """The scores of all `runs` together, as cells of a table."""
    total = Scores()
    for case in runs:
        # A last quiet row keeps one run's events and alarms apart from the next one's.
        block, found = case.block.take(case.scored), detector(case)
        time, label = np.append(block.time, 0), np.append(block.label, -1)
        alerts, alarm = (np.append(column, False) for column in found)
        total.add(time, label, alerts.astype(np.int8), alarm)
    caught = f"{total.caught} of {total.events.count} ({total.caught / total.events.count:.0%})"
    return [f"{total.f1:.3f}", f"{total.false_alert_rate:.1%}", caught, total.false_alarms]


def table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def compare(title, runs, detectors):
    header = ["", "F1", "Normal readings called alert", "Events caught", "False alarms"]
    table(title, header, ([name, *scores(each, runs)] for name, each in detectors.items()))


def icold(folder):
    runs = [cases.icold(folder, seed) for seed in SEEDS]
    title = f"ICOLD arch dam with synthetic faults, {len(runs)} seeds"
    compare(title, runs, {"streamnb": ours, "HST regression": hst, "River GaussianNB": river})


def gecco(folder):
    compare("GECCO 2018", [cases.gecco(folder)], {"streamnb": ours, "River GaussianNB": river})


def drains(folder):
    case = cases.icold(folder)
    out = replay(case).assign(day=np.datetime_as_string(case.block.time.astype("M8[ns]"), "D"))
    edges = np.flatnonzero(np.diff(out["alarm"], prepend=False, append=False)).reshape(-1, 2)
    rows = ([out.day[first], out.day[stop - 1], out.reasons[first]] for first, stop in edges)
    title = "ICOLD with no faults added: every alarm. PZCB3 really changed in September 2008"
    table(title, ["From", "To", "Reasons"], rows)


def simulated(_folder):
    def row(name):
        alarms, months, unknown = 0, 0, []
        for seed in SIMULATED_SEEDS:
            case = cases.simulated(name, seed)
            out = replay(case)
            alarms += np.sum(np.diff(out["alarm"].astype(int), prepend=0) == 1)
            unknown.append(np.mean(out["status"] == STATUS_NAMES[UNKNOWN]))
            months += np.ptp(case.block.time) / MONTH
        rates = f"{alarms / months:.2f}", f"{np.mean(unknown):.0%}"
        return [name, *rates, delays(name, "step"), delays(name, "creep")]

    def delays(name, fault):
        found = []
        for seed in SIMULATED_SEEDS:
            case = cases.simulated(name, seed, fault)
            alarm, time = ours(case)[1], case.block.time[case.scored]
            delay = format_duration(int(time[alarm.argmax()] - time[0]))
            size = f" at {cases.CREEP * (alarm.argmax() + 1) / len(alarm):.0f} sd"
            found.append(delay + size * (fault == "creep") if alarm.any() else "missed")
        return ", ".join(found)

    header = ["", "False alarms a month", "Unknown"]
    header += [f"Step of {cases.STEP} sd", f"Creep to {cases.CREEP} sd"]
    title = "Simulated dams, unlabelled in their later part. Times to the alarm are by seed"
    table(title, header, map(row, cases.DAMS))


def sites(folder):
    """Each kind of site, with the seeds for each of its files."""
    return {
        "Wells, development half": (protocol.wells(folder, 0), FIELD_SEEDS["wells"]),
        "Wells, held-out half": (protocol.wells(folder, 1), FIELD_SEEDS["wells"]),
        "Arch dam": (protocol.arch_dam(folder), FIELD_SEEDS["dam"]),
        "Embankment": (protocol.embankment(folder), FIELD_SEEDS["dam"]),
    }


def field_counts(files, seeds, **options):
    runs = ((site, range(100 * n, 100 * n + seeds)) for n, site in enumerate(files))
    return sum(protocol.measure(site, replay, each, **options) for site, each in runs)


def field(folder):
    rows = ([name, *protocol.cells(field_counts(*each))] for name, each in sites(folder).items())
    table("Real sites with synthetic faults, and no alert label", ["", *protocol.HEADER], rows)


def ablation(folder):
    wells, embankment = protocol.wells(folder, 0), protocol.embankment(folder)
    dam, water = [cases.icold(folder, seed) for seed in SEEDS[:6]], [cases.gecco(folder)]

    def row(part):
        with contextlib.ExitStack() as patches:
            for each in ABLATIONS.get(part, ()):
                patches.enter_context(patch.object(*each))
            cells = [part]
            for files, seeds in ((wells, 1), (embankment, 3)):
                counts = field_counts(files, seeds, faults=["Step 0.5", "Ramp 1"], signs=())
                rate, share, step, ramp = counts[:4, 0] / counts[:4, 1]
                cells.append(f"{rate:.2f}, {share:.1%}, {step:.0%}, {ramp:.0%}")
            return cells + [
                f"{s[0]}, {s[2].split()[0]}, {s[3]}"
                for s in (scores(ours, r) for r in (dam, water))
            ]

    title = "Ablation: false alarms a year, in alarm, step 0.5, ramp 1; F1, caught, false alarms"
    header = ["Without", "Wells", "Embankment", "Arch dam, labelled", "GECCO"]
    table(title, header, map(row, ["(nothing)", *ABLATIONS]))


PARTS = {part.__name__: part for part in (field, icold, gecco, drains, simulated, ablation)}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(folder, parts):
    for part in parts or PARTS:
        PARTS[part](folder)


if __name__ == "__main__":
    main()
