//! A disk that can be filled: a small tmpfs, mounted on one of a team's folders.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Command;
use std::{env, panic};

use recado_testkit::{Team, stdout_of};

/// Runs the test of this name again in its own mount namespace, and runs `scenario` there. This
/// needs a kernel that allows user namespaces.
pub fn on_a_small_disk(test: &str, folder: &str, scenario: fn(Team)) {
    const INSIDE: &str = "RECADO_TEST_HAS_OWN_MOUNTS";
    if env::var_os(INSIDE).is_none() {
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount"]).arg(env::current_exe().unwrap());
        let output = again.arg(test).env(INSIDE, "1").output().unwrap();
        let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        return assert!(out.contains("ok. 1 passed"), "{out}{err}");
    }
    let team = Team::new();
    let (root, folder) = (team.path(""), team.folder(folder));
    let mount = ["-t", "tmpfs", "-o", "size=48m,mode=700", "small"];
    stdout_of(team.command("mount").args(mount).arg(&folder));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(move || scenario(team)));
    stdout_of(Command::new("umount").arg("--lazy").arg(folder));
    fs::remove_dir_all(root).unwrap();
    outcome.unwrap_or_else(|failure| panic::resume_unwind(failure));
}

/// Appends to a file until the disk is completely full.
pub fn fill(path: impl AsRef<Path>) {
    let mut file = File::options().append(true).create(true).open(path).unwrap();
    assert_eq!(io::copy(&mut io::repeat(7), &mut file).unwrap_err().kind(), ErrorKind::StorageFull);
}
