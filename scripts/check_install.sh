#!/usr/bin/env bash
# Installs afarray outside the checkout, from a wheel and from the last commit's git URL, and runs
# the demo with each.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
pip() { venv/bin/python -m pip --quiet "$@"; }

pip wheel --no-deps "$checkout"
pip install "$(echo afarray-*.whl)[opencl]"
venv/bin/python -m afarray demo --steps 2

pip uninstall --yes afarray
pip install "git+file://$checkout"
venv/bin/python -m afarray demo --steps 2
