# shellcheck shell=bash
# Each example makes its inputs in KILN_OUTPUT, sends them to KILN_SERVER, and checks the answer.
set -euo pipefail
examples=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
server=${KILN_SERVER:-http://127.0.0.1:5456}
mkdir -p "${KILN_OUTPUT:=kiln-examples}"
cd "$KILN_OUTPUT"

# post PATH [CURL ARGUMENT]...: prints a curl command for the server, and runs it.
post() {
    echo "\$ curl '$server$1' ${*:2}" >&2
    curl -sS --fail-with-body --noproxy '*' "$server$1" "${@:2}"
}

files() {
    "${PYTHON:-/usr/bin/python3}" "$examples/files.py" "$@"
}

tasks() {
    "${PYTHON:-/usr/bin/python3}" -B "$examples/tasks.py" "$@"
}
