//! Network isolation. Agents contact their vendors whatever their settings say, so each test runs
//! with only loopback.

use std::os::unix::process::parent_id;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use recado_testkit::stdout_of;

const INSIDE: &str = "RECADO_TEST_OFFLINE";

/// Runs the test `name` again in its own network and mount namespaces, and runs `scenario` there.
pub fn run(name: &str, scenario: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        let routes = fs::read_to_string("/proc/net/route").unwrap();
        assert!(routes.lines().count() <= 1, "{INSIDE} is set, but there is a network:\n{routes}");
        return scenario();
    }
    let mut unshare = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.args(["--user", "--map-root-user"]);
    }
    let script = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#;
    unshare.args(["--net", "--mount", "sh", "-c", script, "sh"]).arg(env::current_exe().unwrap());
    unshare.args([name, "--exact", "--ignored", "--nocapture", "--color=never"]).env(INSIDE, "1");

    let output = unshare.output().expect("`unshare`, from util-linux");
    let printed = String::from_utf8_lossy(&output.stdout);
    let logs = String::from_utf8_lossy(&output.stderr);
    eprint!("{logs}{printed}");
    // The logs are long, so the failure is repeated after them.
    let failure: Vec<_> =
        logs.lines().skip_while(|it| !it.contains("panicked at")).take(12).collect();
    assert!(output.status.success() && printed.contains(" 1 passed"), "{}", failure.join("\n"));
}

/// Mounts `folder` at `/etc/NAME`, in the test's mount namespace only. The machine's `/etc` becomes
/// the lower layer of a read-only overlay, so nothing can be written to it.
pub fn mount_in_etc(folder: &Path, name: &str) {
    let namespace = |pid: &str| fs::read_link(format!("/proc/{pid}/ns/mnt")).ok();
    assert_ne!(namespace("self"), namespace(&parent_id().to_string()), "not a test's namespace");
    let script = r#"mkdir -p "$1.layer/$2" &&
        mount -t overlay -o "lowerdir=$1.layer:/etc" overlay /etc && mount --bind "$1" "/etc/$2""#;
    stdout_of(Command::new("sh").args(["-c", script, "sh"]).arg(folder).arg(name));
}
