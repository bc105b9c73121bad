# Sourced after prerequisites.sh, from the project's root: prepares cargo to build for another system.

tools=$PWD/target/tools
host_triple=$(rustc -vV | sed -n 's/^host: //p')
cross_packages='ziglang==0.17.1 cargo-zigbuild==0.24.1 maturin==1.17.2'

# Makes Rust's library available for TRIPLE. Where rustup cannot fetch it, cargo builds CRATES from
# conda-forge's sources. That setting stays exported, so call this in a subshell.
use_target() {
    [ ! -d "$(rustc --print target-libdir --target "$1")" ] || return 0
    rust_version=$(rustc -vV | sed -n 's/^release: //p')
    sources=$tools/rust-src-$rust_version
    if [ ! -d "$sources/lib" ]; then
        if have rustup && timeout 120 rustup target add "$1" >&2; then return; fi
        have micromamba || fail "found no Rust for $1. Install it with rustup, or install micromamba"
        micromamba create --quiet --yes --prefix "$sources" --override-channels \
            --channel conda-forge --no-deps "rust-src=$rust_version" >&2
    fi
    export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD="${2:-std,panic_abort}"
    export __CARGO_TESTS_ONLY_SRC_ROOT="$sources/lib/rustlib/src/rust/library"
}

# Puts maturin on the PATH, and Zig, which compiles C and links for other systems and older glibcs.
use_cross_tools() {
    if [ "$(cat "$tools/cross/installed" 2>/dev/null)" != "$cross_packages" ]; then
        make_venv "$tools/cross"
        # shellcheck disable=SC2086 # one word for each package
        "$tools/cross/bin/pip" install --quiet --disable-pip-version-check $cross_packages >&2
        echo "$cross_packages" >"$tools/cross/installed"
    fi
    PATH=$tools/cross/bin:$PATH
}

# Lets Zig link for macOS without Apple's SDK. A linker needs only each framework's path and the names
# in it, so this writes those for the names that Recado uses.
use_framework_stubs() {
    list=packaging/macos-frameworks.txt
    for framework in $(awk '/^[A-Z]/ { print $1 }' $list | uniq); do
        mkdir -p "$tools/frameworks/$framework.framework"
        cat >"$tools/frameworks/$framework.framework/$framework.tbd" <<STUB
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: /System/Library/Frameworks/$framework.framework/Versions/A/$framework
exports:
  - targets: [ arm64-macos ]
    symbols: [ $(awk -v name="$framework" '$1 == name { print "_" $2 }' $list | paste -s -d , -) ]
...
STUB
    done
    export CARGO_TARGET_AARCH64_APPLE_DARWIN_RUSTFLAGS="-Lframework=$tools/frameworks"
}
