operator:
  # Built from Dockerfile. An empty tag stands for the chart's appVersion.
  image:
    repository: swarmrun-operator
    tag: ""
  resources:
    requests: {cpu: 50m, memory: 192Mi}

agent:
  # Built from agent_image/Dockerfile. Agents, monitors and readers all run it.
  image:
    repository: swarmrun-agent
    tag: ""

redis:
  # Any image with redis-server 7.0 or later on its path.
  image:
    repository: redis
    tag: 7.2-alpine
