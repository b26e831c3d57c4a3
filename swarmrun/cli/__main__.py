from swarmrun.cli import app

app(prog_name="swarmrun")
