# Finds the project's Python, and keeps a virtual environment up to date with this clone.
# The script that sources this file sets $root to the clone's absolute path.
python_version=$(tr -d '[:space:]' <"$root/.python-version")
metadata_files="pyproject.toml requirements.lock"
source_paths="$metadata_files setup.py engine protocol clients server src/cogmatch"

exit_with_error() {
    echo "error: $1" >&2
    exit 1
}

has_required_version() {
    [ "$("$1" -I -S -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)" = "$python_version" ]
}

# Prints the command of an interpreter whose version is $python_version.
find_python() {
    for python in "python$python_version" python3; do
        if has_required_version "$python"; then
            echo "$python"
            return
        fi
    done
    command -v uv >/dev/null || exit_with_error \
        "cogmatch needs Python $python_version. Install it, or install uv (https://docs.astral.sh/uv/), which downloads it."
    uv python find --system "$python_version" 2>/dev/null ||
        { uv python install --no-bin "$python_version" >&2 && uv python find --system "$python_version"; } ||
        exit_with_error "uv could not install Python $python_version. The cause is above."
}

# Hashes file names and contents, because modification times do not show a deleted file.
compute_checksum() {
    find "$@" \( -name node_modules -o -name __pycache__ \) -prune -o -type f -exec cksum {} + | sort | cksum
}

# ensure_venv DIRECTORY WATCHED_PATHS PIP_ARGUMENT...
# Creates the environment in DIRECTORY if necessary, and runs `pip install` if WATCHED_PATHS have changed.
# shellcheck disable=SC2086
ensure_venv() (
    venv=$1 watched_paths=$2
    shift 2
    cd "$root"
    # An environment contains absolute paths, so a moved or copied clone needs a new one.
    if ! has_required_version "$venv/bin/python" || [ "$(cat "$venv/clone-path" 2>/dev/null)" != "$root" ]; then
        python=$(find_python) || exit 1
        echo "Creating $venv with Python $python_version." >&2
        "$python" -m venv --clear "$venv" >&2 || exit_with_error "could not create $venv. The cause is above."
        echo "$root" >"$venv/clone-path"
    fi
    [ "$(cat "$venv/checksum" 2>/dev/null)" != "$(compute_checksum $watched_paths)" ] || exit 0

    echo "Installing cogmatch in $venv. This can take a few minutes." >&2
    rm -f "$venv/checksum"
    # Not --quiet, which omits pip's explanation of a dependency conflict.
    if ! "$venv/bin/python" -u -m pip install --disable-pip-version-check --progress-bar off \
        --constraint requirements.lock "$@" >"$venv/install.log" 2>&1; then
        tail -n 40 "$venv/install.log" >&2
        exit_with_error "pip could not install cogmatch. Its full output is in $root/$venv/install.log"
    fi
    compute_checksum $watched_paths >"$venv/checksum"
)
