#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image. Set AUTOGRADER to try it elsewhere.
set -euo pipefail
root=${AUTOGRADER:-/autograder}

find_python() {
  for python in python3 python3.13 python3.12 python3.11; do
    "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
  done
  return 1
}

if ! find_python; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq
  apt-get install -y -qq python3-venv
  find_python || { apt-get install -y -qq python3.11-venv && find_python; }
fi

"$python" -m venv "$root/venv"
"$root/venv/bin/python" -m pip install -q -r "$root/source/requirements.txt"
"$root/venv/bin/python" -m compileall -q "$root/source/tilelab"
chmod -R a+rX "$root/venv" "$root/source/tilelab"
chmod 600 "$root/source/lab.ipynb"  # student code runs as `nobody`, and this has the hidden checks
