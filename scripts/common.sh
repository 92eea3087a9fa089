# shellcheck shell=bash
# Functions that the scripts share. Sourcing this file changes to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# install_with_build_packages [PACKAGE]...: installs whichever are missing of the given Debian packages
# and the Build-Depends of debian/control.
install_with_build_packages() {
    local for_the_build
    read -ra for_the_build < <(sed -n '/^Build-Depends:/,/^[A-Z]/p' debian/control | sed '$d; s/.*(= 13)//' | tr ',\n' '  ' && echo)
    set -- "$@" build-essential "${for_the_build[@]}"
    local package missing=() as_root=()
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# A virtual environment for the Python tools that Debian lacks, or whose version must be the same on every
# machine. The environment also sees Debian's own Python packages.
tools=$PWD/build/python-tools
install_python_tools() {
    cmp -s scripts/requirements.txt "$tools/requirements.txt" && return
    /usr/bin/python3 -m venv --clear --system-site-packages "$tools"
    "$tools/bin/pip" install -q --ignore-installed -r scripts/requirements.txt
    cp scripts/requirements.txt "$tools"
}

# build FOLDER [MESON OPTION]...: compiles for the GPUs in this machine, or for compute capability 9.0
# if the machine has no GPU.
build() {
    local cards
    cards=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | sort -nu | paste -sd,) || cards=90
    if [[ -f $1/build.ninja ]]; then
        meson configure "$@" "-Dgpu_architectures=$cards"
    else
        meson setup "$@" "-Dgpu_architectures=$cards"
    fi
    ninja -C "$1"
}
