"""`make bench`. Each file is a scenario, `harness` is what they share, and `peers` holds the other systems."""
