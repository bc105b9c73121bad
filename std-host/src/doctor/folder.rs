//! Checks the Recado folder's path, owner and permissions.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use recado_ipc::home::Home;

use super::finding::Finding;

const CHECK: &str = "folder";

pub fn check(home: &Home) -> Finding {
    if let Err(error) = recado_supervisor::check_sockets(home) {
        return Finding::wrong(CHECK, error.to_string(), "set RECADO_HOME to a shorter folder");
    }
    let path = home.path().display();
    let unusable = |finding| Finding::wrong(CHECK, finding, "set RECADO_HOME to a folder of yours");
    match fs::metadata(home.path()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Finding::ok(CHECK, format!("{path} will be made when it is needed"))
        }
        Err(error) => unusable(format!("{path} cannot be read: {error}")),
        Ok(it) if !it.is_dir() => unusable(format!("{path} is not a folder")),
        Ok(it) if it.uid() != recado_sys::process::effective_user() => {
            unusable(format!("{path} is another user's"))
        }
        Ok(_) if home.check_can_be_private().is_err() => {
            unusable(format!("{path} is shared between users"))
        }
        Ok(it) if it.mode() & 0o777 != 0o700 => Finding::wrong(
            CHECK,
            format!("{path} has mode {:o}, and must be private to you", it.mode() & 0o777),
            format!(
                "run `chmod 700 '{}'`, or `recado restart`, which also does that",
                path.to_string().replace('\'', r"'\''")
            ),
        ),
        Ok(_) => Finding::ok(CHECK, format!("{path} is private to you")),
    }
}
