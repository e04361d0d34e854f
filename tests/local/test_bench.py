from dataclasses import replace
from http import HTTPStatus

import orjson
import pytest

from bench import report, workload
from bench.contender import BenchError, Cell, Contender
from bench.measure import CellResult, Figures, measure, running_rig
from bench.peers.client import opening
from bench.stub import Stub


@pytest.fixture(scope="module")
async def rig(tmp_path_factory):
    async with running_rig(tmp_path_factory.mktemp("bench")) as rig:
        yield rig


def entrant(name, *cells, traced=False):
    return Contender(name, f"tests.local.bench_entrants:{name}", cells, warm_up_seconds=0, traced=traced)


async def test_measures_every_cell_fewest_processes_first(rig):
    results = await measure(entrant("honest", Cell(2, 3), Cell(1, 1)), rig, seconds=0, repeats=2)
    assert [(str(result.cell), [each.runs for each in result.repeats]) for result in results] == [
        ("1x1", [1, 1]),
        ("2x3", [6, 6]),
    ]


async def test_counts_the_cpu_of_a_contenders_services(rig):
    [result] = await measure(entrant("with_a_service", Cell(1, 1)), rig, seconds=0.2, repeats=1)
    assert result.median.cpu_ms_per_run["contender"] >= 25  # Of 50: the kernel counts in ticks of 10.


async def test_refuses_runs_that_skip_the_work(rig):
    with pytest.raises(BenchError, match="idle 1x1: 1 runs should make"):
        await measure(entrant("idle", Cell(1, 1)), rig, seconds=0, repeats=1)


async def test_refuses_a_figure_that_was_taken_with_tracing_off(rig):
    untraced = replace(entrant("honest", Cell(1, 1), traced=True), name="untraced")
    with pytest.raises(BenchError, match="exported no spans"):
        await measure(untraced, rig, seconds=0, repeats=1)


async def test_refuses_a_wrong_answer(rig, capfd):
    with pytest.raises(BenchError, match="wrong failed"):
        await measure(entrant("wrong", Cell(1, 1)), rig, seconds=0, repeats=1)
    assert "A run ended with 'gave up'" in capfd.readouterr().err


@pytest.mark.parametrize("lighter", [{"messages": opening()[:1]}, {"tools": workload.TOOLS[:2]}])
def test_the_stub_refuses_a_lighter_request(lighter):
    stub = Stub()
    request = {"model": workload.MODEL, "messages": opening(), "tools": workload.TOOLS} | lighter
    status, _ = stub.answer(b"/v1/chat/completions", orjson.dumps(request))
    assert (status, stub.calls["model"]) == (HTTPStatus.BAD_REQUEST, 0)


def test_the_ratio_sets_best_median_against_best_median(capsys):
    def cell(in_flight, *rates):
        cpu = dict.fromkeys(("contender", "postgres", "broker", "stub"), 1.0)
        return CellResult(Cell(1, in_flight), [Figures(1, rate, 1000 / rate, 1, cpu, 0) for rate in rates])

    peers = {
        Contender("erratic", "", (), environment="frameworks"): [cell(1, 10, 900, 20)],
        Contender("steady", "", (), environment="frameworks"): [cell(1, 50, 50, 50), cell(8, 90, 100, 110)],
    }
    summary = report.summarize(peers | {Contender("deskhand", "", ()): [cell(8, 240, 250, 999)]})
    assert (summary["best_peer"], summary["runs_vs_best_peer"]) == ("steady", 2.5)
    assert summary["contenders"]["steady"]["one_at_a_time_p50_ms"] == 20
    assert report.summarize(peers)["runs_vs_best_peer"] is None
    report.show(summary)
    assert "2.50 times the runs of the best peer, steady" in capsys.readouterr().out
