"""Puts each consensus protocol through seeded, hostile schedules. It stops at the first violation.

python -m benchmarks.consensus_schedules --schedules 10000
"""

import argparse
import time

from swarmrun_agent.consensus.protocols import PROTOCOLS
from tests.support.consensus_simulation import first_catch, majority_trial, simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=10_000, help="for each protocol")
    seeds = range(parser.parse_args().schedules)
    for protocol in PROTOCOLS:
        started = time.process_time()
        seen = ", ".join(f"{count:,} {what}" for what, count in sorted(simulate(protocol, seeds).items()))
        print(f"{protocol}: {len(seeds):,} schedules in {time.process_time() - started:.0f} s of CPU: {seen}")
    for protocol in ("byzantine", "raft"):
        print(f"{protocol}, quorum one too small: two decisions at seed {first_catch(protocol, seeds)}")
    right, calls = majority_trial(100_000, accuracy=0.8)
    print(f"majority of 5 voters who are 80% right: {right:.2%} right, for {calls:.3f} calls a task")


if __name__ == "__main__":
    main()
