"""Reads `swarmrun results` from standard input, and prints each topic's most typical documents."""

import json
import sys
from collections import defaultdict

groups = defaultdict(list)
for record in map(json.loads, sys.stdin):
    groups[record["result"]["topic"]].append((record["result"]["similarity"], record["taskId"]))
for topic, members in sorted(groups.items(), key=lambda group: -len(group[1])):
    print(f"{topic:12}{len(members):4}  {', '.join(name for _, name in sorted(members, reverse=True)[:4])}")
