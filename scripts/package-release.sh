#!/bin/sh
# usage: package-release.sh VERSION REGISTRY FOLDER
# Writes the release's notes, and its chart, which pulls the images from the registry.
set -eu
version=$1 registry=$2 folder=$3

states() { grep -qxF "$2" "$1" || { echo "$1 lacks the line: $2" >&2; exit 1; }; }
states pyproject.toml "version = \"$version\""
states helm/swarmrun/Chart.yaml "version: $version"
states helm/swarmrun/Chart.yaml "appVersion: $version"
states CHANGELOG.md "## $version"

mkdir -p "$folder"
awk -v heading="## $version" '/^## / { inside = $0 == heading; next } inside' CHANGELOG.md > "$folder/notes.md"

chart=$(mktemp -d)
trap 'rm -r "$chart"' EXIT
cp -r helm/swarmrun/. LICENSE "$chart"
sed "s|repository: swarmrun-|repository: $registry/swarmrun-|" helm/swarmrun/values.yaml > "$chart/values.yaml"
helm package "$chart" --destination "$folder"
