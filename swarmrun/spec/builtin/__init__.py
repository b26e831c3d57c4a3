"""What the core knows of the built-in workers. Their code is in swarmrun_agent.builtin."""
