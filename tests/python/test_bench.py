"""The benchmark must notice a wrong answer, and read each ratio the right way round."""

import sys
from xml.etree import ElementTree

import pytest

from conftest import ROOT, TOOLCELL

sys.path.append(str(ROOT / "bench"))
from harness import chart, install, probes, servers, table, workloads

TRANSPORTS = ["stdio", *servers.HTTP_TRANSPORTS]


@pytest.fixture(scope="module")
def calculator():
    plugin = (ROOT / "plugins/dist/calculator.wasm").read_bytes()
    return servers.toolcell(TOOLCELL, "test", {"calculator.wasm": plugin})


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_right_answers_are_timed(calculator, transport):
    figures = probes.generate(calculator, transport, workloads.add(), False, millis=1, in_flight=4)
    assert figures["calls"] >= 5
    assert 0 < figures["p50_s"] <= figures["p99_s"]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_one_wrong_answer_fails_the_measurement(calculator, transport):
    def case(index):
        return workloads.Case("add", {"a": 10, "b": index}, ["10", "11", "1"][index])

    with pytest.raises(install.Failure, match='wrong answer: expected "text":"1" in'):
        probes.generate(calculator, transport, workloads.Workload("wrong", case), False, millis=1)


def row(key, **target):
    ours, peer = (probes.Probe(name, name, dict) for name in ("toolcell", "A & B"))
    return table.Row("work", table.figure(ours, key), table.figure(peer, key), **target)


RESULTS = {
    "toolcell": {"p50_s": 10e-6, "calls_per_s": 5000},
    "A & B": {"p50_s": 40e-6, "calls_per_s": 20000},
}


@pytest.mark.parametrize(
    ("key", "target", "ending"),
    [
        ("p50_s", {"better": 3}, ["4.00 times as fast", "at least 3", "met"]),
        ("calls_per_s", {"better": 3}, ["0.250 times as many", "at least 3", "**missed**"]),
        ("p50_s", {"within": 0.2}, ["0.250 times as long", "at most 0.2", "**missed**"]),
        ("p50_s", {"under": 0.002}, ["0.250 times as long", "under 2 ms", "met"]),
    ],
)
def test_verdicts(key, target, ending):
    assert row(key, **target).cells(RESULTS)[3:] == ending


def test_a_row_without_its_figures_has_failed():
    assert row("p50_s", better=3).cells({"toolcell": RESULTS["toolcell"]})[-1] == "**failed**"


def test_the_chart_shows_losses_as_well_as_wins():
    rows = [row(key, better=3, chart=key) for key in ("p50_s", "calls_per_s")]
    texts = set(ElementTree.fromstring(chart.svg(rows, RESULTS)).itertext())
    assert {"4.00 times faster", "4.00 times slower", "A & B, 40.0 µs"} <= texts
