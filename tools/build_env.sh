#!/bin/sh
# Builds .env/ for `make`: with the conda program in $1, or if that is empty with the Python in $2.
set -eu
conda=$1 python=$2 env=$PWD/.env

# Many people keep secrets or an environment of their own under this name. Ours holds `.ready`.
if [ -L "$env" ] || { [ -e "$env" ] && [ ! -f "$env/.ready" ]; }; then
  echo "make builds its environment in .env, but what is there is not one that it finished." >&2
  echo "Nothing was removed. Move .env away, or delete it if you do not need it." >&2
  exit 1
fi
rm -rf "$env"

# Half an environment would pass for someone else's.
trap '[ -f "$env/.ready" ] || rm -rf "$env"' EXIT
trap 'exit 1' HUP INT TERM

if [ -n "$conda" ]; then
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$conda" env create --prefix "$env" --file environment.yml
  # Jupyter does this unasked in a venv, but not in a conda environment that is not activated.
  cp tools/own_kernel.pth "$env"/lib/python3.11/site-packages/
else
  "$python" -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "entleak needs Python 3.11 or newer, or micromamba, mamba or conda.")'
  "$python" -m venv "$env"
fi
# After conda, this also brings the packages that environment.yml does not list to the tested versions.
"$env/bin/python" -m pip install --editable ".[test]" --constraint requirements.lock
touch "$env/.ready"
