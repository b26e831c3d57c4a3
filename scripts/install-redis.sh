#!/bin/sh
# Installs redis-server 7 or later, unless there is one: from conda-forge into .venv, which needs no
# root, or else with the system's package manager.
set -eu
has() { command -v "$1" >/dev/null; }
usable() { { redis-server --version || valkey-server --version; } 2>/dev/null | grep -Eq ' v=([7-9]|[1-9][0-9])\.'; }

usable && exit
for conda in micromamba mamba conda; do
  if has $conda && $conda create --yes --quiet --prefix "$PWD/.venv/redis" --override-channels --channel conda-forge redis-server; then
    ln -sf ../redis/bin/redis-server ../redis/bin/redis-cli .venv/bin/
    exit
  fi
done

[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
echo "Installing redis-server with the system's package manager."
if has apt-get; then $sudo apt-get update -qq && $sudo apt-get install -y -qq redis-server >/dev/null
elif has dnf; then $sudo dnf install -y valkey
elif has pacman; then $sudo pacman -S --noconfirm valkey
elif has brew; then brew install redis
fi
usable || { echo "Redis 7 or later is needed: conda install -c conda-forge redis-server" >&2; exit 1; }
