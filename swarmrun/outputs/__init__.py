"""The output folder, which is the record of a run: its journal, and what is published from that."""
