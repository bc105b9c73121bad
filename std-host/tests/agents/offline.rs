//! Agents call home whatever their settings say, so a story runs where there is only loopback.

use std::process::Command;
use std::{env, fs};

const INSIDE: &str = "RECADO_TEST_OFFLINE";

/// Runs the test `name` again in a network namespace of its own, and there runs `story`.
pub fn run(name: &str, story: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        let routes = fs::read_to_string("/proc/net/route").unwrap();
        assert!(routes.lines().count() <= 1, "{INSIDE} is set, but there is a network:\n{routes}");
        return story();
    }
    let mut unshare = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.args(["--user", "--map-root-user"]);
    }
    let script = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#;
    unshare.args(["--net", "sh", "-c", script, "sh"]).arg(env::current_exe().unwrap());
    unshare.args([name, "--exact", "--ignored", "--nocapture", "--color=never"]).env(INSIDE, "1");

    let output = unshare.output().expect("`unshare`, from util-linux");
    let printed = String::from_utf8_lossy(&output.stdout);
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}");
}
