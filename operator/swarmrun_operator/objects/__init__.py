"""The Kubernetes objects that make up a run, as plain data."""
