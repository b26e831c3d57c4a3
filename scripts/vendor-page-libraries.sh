#!/bin/sh
# Copies the page's two libraries, with their licences, from npm. To upgrade, change a version and run this.
set -eu
UPLOT=1.6.32
MARKED=18.4.5

vendor="$(cd "$(dirname "$0")/../swarmrun/views/static/vendor" && pwd)"
scratch="$(mktemp -d)"
trap 'rm -r "$scratch"' EXIT
cd "$scratch"
npm pack --silent "uplot@$UPLOT" "marked@$MARKED"

take() { tar -xzOf "$1.tgz" "package/$2" | sed '/^\/\/# sourceMappingURL=/d' > "$vendor/$3"; }
take "uplot-$UPLOT" dist/uPlot.iife.min.js uplot.js
take "uplot-$UPLOT" dist/uPlot.min.css uplot.css
take "uplot-$UPLOT" LICENSE uplot.LICENSE
take "marked-$MARKED" lib/marked.umd.js marked.js
take "marked-$MARKED" LICENSE marked.LICENSE
