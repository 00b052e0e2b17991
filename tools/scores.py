"""Prints bench result files as Markdown: the fused path against its best peer and its floor."""

import argparse
import statistics
from pathlib import Path

import dmabench
from dmabench.patterns.catalogue import workloads
from dmabench.plan.sectors import touched_bytes
from dmabench.plan.transfer import transfer_of
from dmabench.results.files import read_report

PEERS = ("pitched", "cupy", "torch", "torch-compile", "numpy")


def floor_seconds(pattern: dmabench.Pattern, ceiling_seconds: float) -> float | None:
    """The ceiling's time, scaled to the sectors that the pattern must read and write."""
    transfer = transfer_of(pattern)
    if transfer.dst_on_host or transfer.src_on_host:
        return None
    ceiling_traffic_bytes = transfer.payload_bytes * (2 if pattern.src else 1)
    return ceiling_seconds * sum(touched_bytes(transfer)) / ceiling_traffic_bytes


def main(files: list[Path], patterns: list[dmabench.Pattern]) -> None:
    reports = [read_report(file) for file in files]
    results = (result for report in reversed(reports) for result in report.results)
    timed = {(one.pattern, one.path): one.timing for one in results if one.timing}
    print({report.environment.device for report in reports})
    print("| workload | fused, µs | of ceiling | of floor | best peer | its µs | speed-up |")
    print("| --- | ---: | ---: | ---: | --- | ---: | ---: |")
    shares: list[float] = []
    ratios: dict[str, list[float]] = {}
    for pattern in patterns:
        fused = timed[pattern.name, "fused"]
        seconds, floor = fused.seconds, floor_seconds(pattern, fused.ceiling_seconds)
        shares.append(fused.ceiling_seconds / seconds)
        cells = [f"`{pattern.name}`", f"{seconds * 1e6:,.1f}", f"{shares[-1]:.2f}"]
        cells.append(f"{floor / seconds:.2f}" if floor else "")
        peers = {p: timed[pattern.name, p].seconds for p in PEERS if (pattern.name, p) in timed}
        if peers:
            best = min(peers, key=peers.__getitem__)
            cells += [best, f"{peers[best] * 1e6:,.1f}", f"{peers[best] / seconds:.2f}"]
            uncompiled = min(time for peer, time in peers.items() if peer != "torch-compile")
            peers |= {"the best peer": peers[best], "the best but torch-compile": uncompiled}
        for peer, time in peers.items():
            ratios.setdefault(peer, []).append(time / seconds)
        print(f"| {' | '.join(cells)} |")
    print(f"\nof ceiling: median {statistics.median(shares):.3f}, worst {min(shares):.3f}")
    for peer, some in ratios.items():
        mean = statistics.geometric_mean(some)
        print(f"against {peer}: geometric mean {mean:.3f}, worst {min(some):.3f}, over {len(some)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="a case counts from the first")
    parser.add_argument("--patterns", help="by default the workloads")
    given = parser.parse_args()
    main(given.results, dmabench.load(given.patterns) if given.patterns else workloads())
