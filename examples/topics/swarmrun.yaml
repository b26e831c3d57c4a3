# Indexes documents and groups them by topic, with a small open model on the CPU. `make demo` runs it.
apiVersion: swarmrun.dev/v1alpha1
kind: SwarmRun
metadata:
  name: topics
spec:
  inputs:
    - uri: documents.jsonl  # written by collect.py
      idField: module
  workers:
    - name: index
      handler: topics:index
      concurrency: 2
  agents: {max: 2}
