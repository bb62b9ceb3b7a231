#!/bin/sh
# Installs ngspice and its shared library if either is missing. $1 is the virtual environment,
# which gets its own copy from conda-forge where the system's cannot be installed.
set -eu
venv=$1

has_command() { command -v "$1" >/dev/null 2>&1; }

has_library() {
    prefix=$(dirname "$(command -v ngspice || echo /none)")/..
    for directory in "$venv/ngspice/lib" "$prefix/lib" "$prefix/lib64" /usr/lib/*-linux-gnu \
        /usr/local/lib /opt/homebrew/lib; do
        if [ -e "$directory/libngspice.so" ] || [ -e "$directory/libngspice.dylib" ]; then return 0; fi
    done
    return 1
}

has_executable() { has_command "${ANALOGBSS_NGSPICE:-ngspice}" || [ -x "$venv/ngspice/bin/ngspice" ]; }

install_with_apt() {
    has_command apt-get || return 1
    sudo=
    if [ "$(id -u)" -ne 0 ]; then
        has_command sudo || return 1
        sudo=sudo
    fi
    echo "Installing with apt."
    $sudo apt-get update -qq || true
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq ngspice libngspice0-dev
}

install_with_brew() { has_command brew && echo "Installing with Homebrew." && brew install ngspice libngspice; }

install_with_conda() {
    for tool in micromamba mamba conda; do
        has_command $tool || continue
        echo "Installing from conda-forge into $venv/ngspice."
        $tool create -y -q -p "$(cd "$venv" && pwd)/ngspice" --override-channels -c conda-forge ngspice
        return
    done
    return 1
}

if has_executable && has_library; then exit 0; fi
has_executable || echo "ngspice is missing."
has_library || echo "ngspice's shared library is missing."
install_with_apt || install_with_brew || install_with_conda || true
if ! has_executable; then
    echo "Could not install ngspice with apt, Homebrew or conda. Put version 39 or newer on PATH." >&2
    exit 3
fi
has_library || echo "Continuing without the shared library, which only lock-step runs need."
