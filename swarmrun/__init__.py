"""SwarmRun: one manifest runs a swarm of LLM agents, on a laptop or on Kubernetes."""
