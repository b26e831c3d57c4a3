"""Budgeted model calls: the connection, what each error means, and the checking of replies."""
