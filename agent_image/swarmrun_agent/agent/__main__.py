import os
import sys

from swarmrun_agent.agent.lifecycle import serve
from swarmrun_agent.process import run_process

run_process(serve)
sys.stdout.flush()
# A handler's thread that outlived its timeout would keep the interpreter from exiting.
os._exit(0)
