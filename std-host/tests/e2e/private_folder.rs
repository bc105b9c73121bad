//! Only the owner has access to the Recado folder and its contents.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use recado_testkit::{Sandbox, Team, stdout_of};
use serde_json::json;

fn mode(path: &Path) -> u32 {
    fs::symlink_metadata(path).unwrap().mode() & 0o7777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Lists the entries on which other users have any permission, apart from worktrees and received
/// files.
fn open_entries(sandbox: &Sandbox) -> String {
    let search = ". -path ./work/* -prune -o -path ./inbox/* -prune -o ! -type l -perm /077 -print";
    stdout_of(sandbox.command("find").current_dir(sandbox.home.path()).args(search.split(' ')))
}

#[test]
fn a_folder_made_by_hand_and_everything_created_in_it_are_private() {
    let team = Team::with("worktree_setup = ['true']");
    set_mode(team.home.path(), 0o755);
    set_mode(&team.home.config(), 0o644);
    let repository = team.repository("lead");
    let (lead, readme) = (team.start("lead"), repository.join("README"));
    let (_, worker) = team.delegate(&lead, "the job");
    lead.call("send_message", json!({"to": worker.id, "text": "Here.", "files": ["README"]}));
    worker.receive();

    assert_eq!(open_entries(&team), "");
    assert_eq!(mode(&worker.info().folder.join("README")), mode(&readme));
}

#[test]
fn loose_permissions_are_repaired_whether_or_not_the_host_runs() {
    let team = Team::new();
    team.start("web");
    let (outside, mounted) = (team.path("outside"), team.folder("recado/for-a-container"));
    fs::write(&outside, "").unwrap();
    std::os::unix::fs::symlink(&outside, team.home.path().join("link")).unwrap();
    [&outside, &mounted].iter().for_each(|path| set_mode(path, 0o755));

    for is_stopped in [false, true] {
        if is_stopped {
            team.recado(&["stop"]);
        }
        let home = team.home.path();
        for path in [home.into(), team.home.store(), home.join("host.log"), team.home.roster()] {
            set_mode(&path, 0o755);
        }
        team.recado(&["sessions"]);
        assert_eq!(open_entries(&team), "./for-a-container");
    }
    assert_eq!(mode(&outside), 0o755);
}

#[test]
fn a_folder_that_cannot_be_made_private_is_refused_and_left_alone() {
    let sandbox = Sandbox::new();
    let shared = sandbox.folder("shared");
    set_mode(&shared, 0o1777);
    // Only root can change a folder's owner. For any other user, `/usr` is already someone else's.
    let given = sandbox.folder("given");
    let foreign = if chown(&given, Some(65534), None).is_ok() { given } else { "/usr".into() };

    for (folder, cause) in [(shared, "shared between users"), (foreign, "another user's")] {
        let before = mode(&folder);
        for command in ["sessions", "doctor"] {
            let output = sandbox
                .command("recado")
                .env("RECADO_HOME", &folder)
                .arg(command)
                .output()
                .unwrap();
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(
                !output.status.success() && said.contains(cause) && said.contains("RECADO_HOME"),
                "{said}"
            );
        }
        assert_eq!(mode(&folder), before);
        assert!(!folder.join("recado.db").exists());
    }
}
