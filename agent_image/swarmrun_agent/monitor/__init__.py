"""The monitor: feeds the blackboard, moves its records to the output, and ends the run."""
