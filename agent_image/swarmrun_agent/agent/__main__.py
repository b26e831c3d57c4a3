from swarmrun_agent.agent.lifecycle import serve
from swarmrun_agent.process import run_process


def main() -> None:
    run_process(serve)


if __name__ == "__main__":
    main()
