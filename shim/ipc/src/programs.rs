//! Recado's two programs, which are installed side by side.
//!
//! `recado` has every command. `recado-shim` has only those that run beside an agent, so it starts
//! faster and takes less memory.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use recado_sys::fs::is_executable;
use recado_sys::process::own_program;

/// The program that agents should run for `mcp` and `hook`. That is `recado-shim`, unless this
/// program was installed without it, or beside one of another release.
pub fn for_agents() -> io::Result<PathBuf> {
    let own = own_program()?;
    let shim = own.with_file_name("recado-shim");
    let expected = concat!("recado-shim ", env!("CARGO_PKG_VERSION"), "\n");
    let is_current = || {
        let version = Command::new(&shim).arg("--version").stdin(Stdio::null()).output();
        version.is_ok_and(|it| it.stdout == expected.as_bytes())
    };
    Ok(if shim != own && is_current() { shim } else { own })
}

/// The `recado` that was installed with this program, if any.
pub fn host() -> Option<PathBuf> {
    Some(own_program().ok()?.with_file_name("recado")).filter(|it| is_executable(it))
}
