"""Compares the nodes that node-check.sbatch tested. Exits with 1 if one is faulty or odd.

It needs only the Python 3.9 that a cluster's nodes have.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SLOWER_BY = 0.10
HOTTER_BY_CELSIUS = 15

Json = dict[str, Any]


@dataclass
class Node:
    name: str
    doctor: Json = field(default_factory=dict)
    gpus: list[Json] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def known(self, key: str) -> list[Any]:
        return [gpu[key] for gpu in self.gpus if gpu.get(key) is not None]

    @property
    def model(self) -> str:
        return " and ".join(sorted(set(self.known("name"))))

    def set_up(self) -> dict[str, str]:
        """What should be the same on all nodes with one model of GPU."""
        widths = [gpu["pcie_width"] for gpu in self.doctor.get("gpus", []) if gpu["pcie_width"]]
        limits = self.known("power_limit_watts")
        facts = {
            "GPU count": str(len(self.gpus)),
            "driver": self.doctor.get("driver_version"),
            "lowest power limit": limits and f"{min(limits):.0f} W",
            "narrowest PCIe link": widths and f"x{min(widths)}",
        }
        return {name: str(value) for name, value in facts.items() if value}


def read_result(folder: Path, node: Node, command: str) -> Json:
    try:
        result = json.loads((folder / f"{node.name}.{command}.json").read_bytes())
        if isinstance(result, dict) and "summary" in result:
            return result
    except (OSError, ValueError):
        pass
    log = folder / f"{node.name}.{command}.log"
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    reason = lines[-1] if lines else "see whether the node is up."
    node.faults.append(f"{command} gave no result: {reason.removeprefix('gpuwhy: ')}")
    return {}


def read_node(folder: Path, name: str) -> Node:
    node = Node(name)
    node.doctor = read_result(folder, node, "doctor")
    for finding in node.doctor.get("findings", []):
        if finding["severity"] == "error":
            node.faults.append(f"doctor: {finding['cause']} {finding['fix']}")
    burn = read_result(folder, node, "burn")
    node.gpus = burn.get("gpus", [])
    if burn and (burn["interrupted"] or not burn["passed"]):
        node.faults.append(f"burn: {burn['summary']}")
    return node


def compare_gpus(nodes: list[Node]) -> None:
    """Of two middle values the better counts, so that the worse of two nodes stands out."""
    for node in nodes:
        for gpu in node.gpus:
            peers = Node("", gpus=[g for n in nodes for g in n.gpus if g["name"] == gpu["name"]])
            if gpu["tflops"] is not None:
                usual = statistics.median_high(peers.known("tflops"))
                if gpu["tflops"] < (1 - SLOWER_BY) * usual:
                    node.faults.append(
                        f"GPU {gpu['index']} is {1 - gpu['tflops'] / usual:.0%} slower than usual: "
                        f"{gpu['tflops']:.4g} against {usual:.4g} TFLOP/s."
                    )
            if gpu["peak_celsius"] is not None:
                usual = statistics.median_low(peers.known("peak_celsius"))
                if gpu["peak_celsius"] >= usual + HOTTER_BY_CELSIUS:
                    node.faults.append(
                        f"GPU {gpu['index']} is hotter than usual: "
                        f"{gpu['peak_celsius']:.0f} against {usual:.0f} °C."
                    )


def compare_set_ups(nodes: list[Node]) -> None:
    """With no majority there is no telling which is right, so all that differ are named."""
    set_ups = [(node, node.set_up()) for node in nodes if node.gpus]
    for node, own in set_ups:
        peers = [facts for other, facts in set_ups if other.model == node.model]
        for name, value in own.items():
            counts = Counter(facts[name] for facts in peers if name in facts)
            if 2 * counts[value] <= sum(counts.values()):
                others = " or ".join(sorted(set(counts) - {value}))
                node.faults.append(f"Its {name} is {value}, where others have {others}.")


def table(nodes: list[Node]) -> list[str]:
    rows = [["Node", "GPUs", "Driver", "Least TFLOP/s", "Most °C", ""]]
    for node in nodes:
        rates, heat = node.known("tflops"), node.known("peak_celsius")
        rows.append(
            [
                node.name,
                f"{len(node.gpus)} × {node.model}" if node.gpus else "-",
                node.doctor.get("driver_version") or "-",
                f"{min(rates):.4g}" if rates else "-",
                f"{max(heat):.0f}" if heat else "-",
                "ODD" if node.faults else "ok",
            ]
        )
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def verdict(nodes: list[Node]) -> str:
    odd = [node.name for node in nodes if node.faults]
    if len(nodes) == 1:
        return f"{nodes[0].name} {'failed' if odd else 'passed'}. There is no other to compare."
    if not odd:
        return f"All {len(nodes)} nodes passed, and those with one model of GPU are alike."
    if len(odd) == 1:
        return f"The odd one out is {odd[0]}."
    return f"{len(odd)} of {len(nodes)} nodes need a look: {', '.join(odd)}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NODE.doctor.json and NODE.burn.json")
    parser.add_argument("nodes", nargs="*", help="those to expect; by default, those in the folder")
    options = parser.parse_args()
    found = sorted(path.name for path in options.folder.glob("*.doctor.json"))
    names = options.nodes or [name.removesuffix(".doctor.json") for name in found]
    if not names:
        parser.error(f"{options.folder} has no results. Name the folder that node-check made.")

    nodes = [read_node(options.folder, name) for name in names]
    compare_gpus(nodes)
    compare_set_ups(nodes)
    faults = [f"{node.name}: {fault}" for node in nodes for fault in node.faults]
    for line in [verdict(nodes), "", *table(nodes), *([""] if faults else []), *faults]:
        print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
