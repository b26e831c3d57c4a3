"""`make bench`. Each file is a scenario, `harness` is what they share, and `peers` has the other systems."""
