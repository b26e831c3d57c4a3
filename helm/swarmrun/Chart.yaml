apiVersion: v2
name: swarmrun
description: Runs swarms of LLM agents from SwarmRun manifests.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
