from swarmrun_agent.monitor.lifecycle import serve
from swarmrun_agent.process import run_process

run_process(serve)
