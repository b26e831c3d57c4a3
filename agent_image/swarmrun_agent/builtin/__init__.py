"""The built-in workers. Each module has a handler, `work`, and a report, `report`, as a user's would.

Their defaults and schemas are in swarmrun.spec.builtin.
"""
