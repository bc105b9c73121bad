# Sourced by the other scripts: finds cargo, and installs programs that are missing.

have() { command -v "$1" >/dev/null 2>&1; }

fail() {
    echo "$0: $*" >&2
    exit 1
}

is_debian_on_x86_64() { [ "$(uname -m)" = x86_64 ] && grep -qsx 'ID=debian' /etc/os-release; }

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        fail "this needs root, and there is no sudo. Run it as root, then try again: $*"
    fi
}

# Installs packages with the system's package manager. Standard input and output stay the caller's.
install_packages() {
    echo "Installing $*" >&2
    if have apt-get; then
        # One broken source fails the update, and need not stop the install.
        as_root apt-get update -qq || true
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "$@"
    elif have dnf; then
        as_root dnf install -y -q "$@"
    elif have pacman; then
        as_root pacman -S --needed --noconfirm "$@"
    elif have zypper; then
        as_root zypper --non-interactive install "$@"
    elif have apk; then
        as_root apk add "$@"
    elif have brew; then
        brew install "$@"
    else
        fail "found no package manager. Install these, then try again: $*"
    fi </dev/null >&2
}

# What every build and run needs. The C compiler links, and builds SQLite.
install_prerequisites() {
    have cargo || PATH="${CARGO_HOME:-$HOME/.cargo}/bin:$PATH"
    have cargo || fail "found no cargo. Install Rust 1.95 or later: https://rustup.rs"

    set --
    have tmux || set -- "$@" tmux
    have git || set -- "$@" git
    if ! have cc; then
        set -- "$@" gcc
        if have apt-get || have apk; then set -- "$@" libc-dev; fi
    fi
    [ $# = 0 ] || install_packages "$@" || fail "could not install $*"
}

# Makes a Python virtual environment in a folder, unless one is there.
make_venv() {
    if ! python3 -c 'import ensurepip' 2>/dev/null; then
        if have apt-get; then install_packages python3-venv; else install_packages python3; fi
    fi
    [ -x "$1/bin/pip" ] || python3 -m venv "$1"
}
