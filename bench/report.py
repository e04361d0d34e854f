"""Turns measurements into bench.json and a table."""

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from bench.contender import ONE_AT_A_TIME, Contender
from bench.measure import CellResult
from bench.parts import Figures

PRODUCT = "deskhand"
_BUSY_CORES = 0.25


def summarize(results: Mapping[Contender, Sequence[CellResult]]) -> dict[str, Any]:
    contenders = {contender.name: _summary(contender, cells) for contender, cells in results.items()}
    rates = {name: each["runs_per_second"] for name, each in contenders.items()}
    peers = [contender.name for contender in results if contender.is_peer and not contender.is_gateway]
    best_peer = max(peers, key=lambda name: rates[name], default=None)

    def ratio(ours: str, theirs: str | None) -> float | None:
        return float(rates[ours] / rates[theirs]) if theirs and rates.keys() >= {ours, theirs} else None

    machine = {
        "platform": platform.platform(),
        "python": platform.python_version(),
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
    }
    return {
        "runs_vs_best_peer": ratio(PRODUCT, best_peer),
        "best_peer": best_peer,
        "gateway_vs_contextforge": ratio(f"{PRODUCT}-grpc", "contextforge"),
        "machine": machine,
        "contenders": contenders,
    }


def _summary(contender: Contender, results: Sequence[CellResult]) -> dict[str, Any]:
    best = max(results, key=lambda result: result.median.runs_per_second)
    alone = next((result for result in results if result.cell == ONE_AT_A_TIME), None)
    return {
        "is_peer": contender.is_peer,
        "best_cell": str(best.cell),
        "runs_per_second": best.median.runs_per_second,
        "one_at_a_time_p50_ms": alone.median.p50_ms if alone else None,
        "cells": {
            str(result.cell): asdict(result.median) | {"repeats": [asdict(each) for each in result.repeats]}
            for result in results
        },
    }


def show(summary: Mapping[str, Any]) -> None:
    table = Table(
        "",
        box=box.SIMPLE_HEAD,
        caption="A cell is processes x runs in flight in each; * is the best. CPU is in ms a run.",
    )
    for heading in ("cell", "runs/s", "p50 ms", "p99 ms", "own CPU", "PostgreSQL", "broker", "stub"):
        table.add_column(heading, justify="right")
    other_cores = 0.0
    for name, contender in summary["contenders"].items():
        for cell, figures in contender["cells"].items():
            table.add_row(
                name,
                f"*{cell}" if cell == contender["best_cell"] else cell,
                *(f"{figures[key]:.1f}" for key in ("runs_per_second", "p50_ms", "p99_ms")),
                *(f"{used:.2f}" for used in figures["cpu_ms_per_run"].values()),
            )
            other_cores = max(other_cores, figures["other_cores"])
        table.add_section()

    console = Console(width=110, highlight=False)
    if table.rows:
        console.print(table)
    if ratio := summary["runs_vs_best_peer"]:
        console.print(f"{PRODUCT} does {ratio:.2f} times the runs of the best peer, {summary['best_peer']}.")
    if ratio := summary["gateway_vs_contextforge"]:
        console.print(f"Its gateway takes {ratio:.1f} times the calls of ContextForge.")
    if other_cores > _BUSY_CORES:
        console.print(f"Other programs used up to {other_cores:.1f} cores. Run again on a quiet machine.")


def show_parts(parts: Mapping[str, Figures]) -> None:
    for title, rows in parts.items():
        table = Table(title, "", box=box.SIMPLE_HEAD)
        for name, figures in rows.items():
            table.add_row(name, ", ".join(f"{key} {value:,.2f}" for key, value in figures.items()))
        Console(width=160, highlight=False).print(table)
