"""The agent: one asyncio process that claims tasks, does them and settles them."""
