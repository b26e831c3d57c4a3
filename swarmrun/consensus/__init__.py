"""What both the replicas and an auditor need: when two answers are the same, and what a signature covers."""
