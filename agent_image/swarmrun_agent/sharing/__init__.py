"""What handlers share: the run's memory, its outlook, and the reports over all results."""
