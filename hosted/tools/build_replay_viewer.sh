#!/bin/sh
# Writes the static replay viewer to the directory in $1. `coworld build` runs this script.
set -eu
output_directory=${1:?usage: build_replay_viewer.sh OUTPUT_DIRECTORY}
root=$(cd -P "$(dirname "$0")" && cd ../.. && pwd)
if [ -n "$(ls -A "$output_directory" 2>/dev/null)" ] && [ ! -f "$output_directory/index.html" ]; then
    echo "error: $output_directory is not empty and contains no index.html, so it is not replaced" >&2
    exit 1
fi
# `python3` can be the certifier's interpreter, which is too old for this package.
. "$root/scripts/venv.sh"
python=$(find_python)
rm -rf "$output_directory"
# The viewer package imports only the standard library, so it needs no installation.
PYTHONPATH=$root/src "$python" -B -c '
import pathlib, sys
from cogmatch.clients.viewer import write_bundle
write_bundle(pathlib.Path(sys.argv[1]))' "$output_directory"
