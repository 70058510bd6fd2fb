# shellcheck shell=bash
# Sourced by the table scripts.
set -euo pipefail

# Runs the plan on standard input with this checkout's code. Paths stay relative to the caller.
run_table() {
    local root python argument
    for argument; do
        if [[ $argument == -h || $argument == --help ]]; then
            # The calling script's opening comment describes its table.
            sed -n -e 1d -e '/^#/!q' -e 's/^# \{0,1\}//p' "$0"
            printf '\nThis script gives the PLAN to `reader table`, and takes all of its flags.\n\n'
            break
        fi
    done
    root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
    python=$root/.venv/bin/python
    [[ -x $python ]] || python=$(command -v python || echo python3)
    PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -P -m reader table - "$@"
}
