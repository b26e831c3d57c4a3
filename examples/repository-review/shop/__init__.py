"""A tiny shop, with faults on purpose for the review to find."""
