name: Cluster tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: azure/setup-helm@v4
      - name: Install kind and kubectl
        uses: helm/kind-action@v1
        with:
          install_only: true
          version: v0.30.0
          kubectl_version: v1.34.0
      - name: Install the project
        run: |
          python -m pip install --upgrade pip
          python -m pip install --editable ".[all]" --group dev
      - run: helm lint helm/swarmrun
      - run: python -m pytest tests/operator tests/cluster
        env:
          SWARMRUN_REQUIRE_CLUSTER: "1"
