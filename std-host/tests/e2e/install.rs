//! `install` changes only what it shows, and `uninstall` undoes exactly that.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::kit::{Fields, Sandbox, Team, assert_has, eventually, has, stdout_of};

const STATE: &str = ".claude.json";
const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";

const OWN_JSON: &str = r#"{
	// Mine.
	"env": {"CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "5", "KEY": "s3cret"},
	"hooks": {
		"Stop": [
			{"hooks": [{"type": "command", "command": "say done"}]}
		]
	},
	"big": 1.50e400
}
"#;
const OWN_TOML: &str = r#"# Mine.
model   =   'o9'

[features]
daemon_auto_start = true  # on purpose

[[hooks.Stop]]
[[hooks.Stop.hooks]]
type = "command"
command = "say done"

[mcp_servers.other]
env = { KEY = "s3cret" }
"#;

fn at(sandbox: &Sandbox, file: &str) -> PathBuf {
    sandbox.path("home").join(file)
}

fn write(sandbox: &Sandbox, file: &str, text: &str) {
    fs::create_dir_all(at(sandbox, file).parent().unwrap()).unwrap();
    fs::write(at(sandbox, file), text).unwrap();
}

fn read(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(at(sandbox, file)).unwrap()
}

fn codex(sandbox: &Sandbox) -> Value {
    json!(read(sandbox, CODEX).parse::<toml::Table>().unwrap())
}

/// Whether `after` is `before` with insertions only.
fn only_gained(before: &str, after: &str) -> bool {
    let mut after = after.bytes();
    before.bytes().all(|byte| after.any(|it| it == byte))
}

/// A file as different editors save it.
fn spellings(text: &str) -> [String; 4] {
    let (crlf, mixed) = (text.replace('\n', "\r\n"), text.replacen('\n', "\r\n", 2));
    [text.into(), format!("\u{feff}{crlf}"), mixed, text.trim_end().into()]
}

#[test]
fn the_rest_of_a_file_is_kept_and_uninstall_gives_its_bytes_back() {
    let one_line = r#"{"env":{"KEY":"s3cret"},"permissions":{"allow":["Bash"]},"z":[ 1 ]}"#;
    let inline = "hooks = { Stop = [] }\nmcp_servers.other.command = 's3cret'\n";
    for (agent, file, text) in [
        ("claude", CLAUDE, OWN_JSON),
        ("claude", CLAUDE, one_line),
        ("codex", CODEX, OWN_TOML),
        ("codex", CODEX, inline),
    ] {
        for before in spellings(text) {
            let sandbox = Sandbox::new();
            write(&sandbox, file, &before);
            let shown = stdout_of(sandbox.command("recado").args(["install", agent]));
            assert!(shown.contains(file) && shown.contains("+ hooks.Stop: "), "{shown}");
            assert!(!shown.contains("s3cret"), "{shown}");

            let after = read(&sandbox, file);
            let replaced = before.replace("\"5\"", "\"0\"").replace("= true", "= false");
            assert!(only_gained(&replaced, &after), "{after}");
            if before.starts_with('\u{feff}') && before.contains('\n') {
                assert_eq!(after.matches('\n').count(), after.matches("\r\n").count());
            }
            let again = sandbox.recado(&["install", agent]);
            assert!(again.list("files").iter().all(|it| it["changes"] == json!([])), "{again}");
            assert_eq!(read(&sandbox, file), after);

            sandbox.recado(&["uninstall", agent]);
            assert_eq!(read(&sandbox, file), before);
            assert!(!sandbox.path("recado/host.sock").exists());
        }
    }
}

#[test]
fn later_edits_are_kept_and_replaced_values_come_back() {
    for (agent, file, own) in [("claude", CLAUDE, OWN_JSON), ("codex", CODEX, OWN_TOML)] {
        let sandbox = Sandbox::new();
        let edit = |text: &str| text.replace("say done", "say finished");
        write(&sandbox, file, own);
        sandbox.recado(&["install", agent]);
        write(&sandbox, file, &edit(&read(&sandbox, file)));
        sandbox.recado(&["install", agent]);
        sandbox.recado(&["uninstall", agent]);
        assert_eq!(read(&sandbox, file), edit(own));
    }
}

#[test]
fn a_repeat_leaves_a_later_hook_in_the_place_that_codex_trusts() {
    let sandbox = Sandbox::new();
    sandbox.recado(&["install", "codex"]);
    let later = read(&sandbox, CODEX) + "[[hooks.Stop]]\nhooks = [{ command = 'say done' }]\n";
    write(&sandbox, CODEX, &later);
    sandbox.recado(&["install", "codex"]);
    assert_eq!(read(&sandbox, CODEX), later);
}

#[test]
fn nothing_that_it_made_is_left_unless_it_has_been_used() {
    let sandbox = Sandbox::new();
    for agent in ["claude", "codex"] {
        sandbox.recado(&["install", agent]);
        sandbox.recado(&["uninstall", agent]);
        assert_has!(sandbox.recado(&["uninstall", agent]), {"files": []});
    }
    let left = fs::read_dir(sandbox.path("home")).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(left.collect::<Vec<_>>(), [".gitconfig"]);
    assert!(!sandbox.path("recado/installs").exists());

    sandbox.recado(&["install", "codex"]);
    let more = "[mcp_servers.recado.tools.wait]\nx = 1\n[mcp_servers.other]\ncommand = 'o'\n";
    write(&sandbox, CODEX, &(read(&sandbox, CODEX) + more));
    sandbox.recado(&["uninstall", "codex"]);
    assert_eq!(codex(&sandbox), json!({"mcp_servers": {"other": {"command": "o"}}}));
}

#[test]
fn a_binary_that_has_moved_replaces_the_old_one() {
    let sandbox = Sandbox::new();
    write(&sandbox, CODEX, OWN_TOML);
    sandbox.recado(&["install", "codex"]);
    let moved = sandbox.folder("it's new").join("recado");
    // A copy made in this process could still be open in another test's fork when it is run.
    stdout_of(sandbox.command("cp").arg(env!("CARGO_BIN_EXE_recado")).arg(&moved));
    stdout_of(sandbox.command(&moved).args(["install", "codex"]));

    assert!(!read(&sandbox, CODEX).contains(env!("CARGO_BIN_EXE_recado")));
    let settings = codex(&sandbox);
    let server = json!({"command": moved, "env": {"RECADO_HOME": sandbox.path("recado")}});
    assert!(has(&settings["mcp_servers"]["recado"], &server), "{settings:#}");
    assert_eq!(settings["hooks"].list("Stop").len(), 2);
    let key = format!("{}:stop:1:0", at(&sandbox, CODEX).display());
    assert!(settings["hooks"]["state"][key].is_object(), "{settings:#}");
    sandbox.recado(&["uninstall", "codex"]);
    assert_eq!(read(&sandbox, CODEX), OWN_TOML);
}

#[test]
fn links_and_modes_are_kept_in_the_folder_that_the_agent_is_told_of() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLAUDE_CONFIG_DIR", sandbox.folder("home/work"));
    write(&sandbox, "dotfiles/claude.json", "{}\n");
    let (real, link) = (at(&sandbox, "dotfiles/claude.json"), at(&sandbox, "work/settings.json"));
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    symlink("../dotfiles/claude.json", &link).unwrap();

    sandbox.recado(&["install", "claude"]);
    assert!(link.is_symlink() && read(&sandbox, "dotfiles/claude.json").contains("mcp__recado"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(read(&sandbox, "work/.claude.json").contains("mcpServers"));
    assert!(!at(&sandbox, STATE).exists() && !at(&sandbox, CLAUDE).exists());
}

#[test]
fn one_file_that_cannot_take_it_leaves_all_alone() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        ("{\n\"a\": 1\n\"b\": 2}", "line"),
        ("[]", "not a JSON object"),
        (r#"{"hooks": {"Stop": "x"}}"#, "`hooks.Stop` is not a list"),
    ] {
        write(&sandbox, CLAUDE, text);
        let error = sandbox.recado_fails(&["install", "claude"]);
        assert!(error.contains(CLAUDE) && error.contains(cause), "{error}");
        assert_eq!(read(&sandbox, CLAUDE), text);
        assert!(!at(&sandbox, STATE).exists());
    }
    write(&sandbox, CODEX, "a = 1\nb = \n");
    assert!(sandbox.recado_fails(&["install", "codex"]).contains("line 2"));
    write(&sandbox, CODEX, "");
    fs::set_permissions(at(&sandbox, CODEX), Permissions::from_mode(0o444)).unwrap();
    assert!(sandbox.recado_fails(&["install", "codex"]).contains("read-only"));
    assert!(sandbox.recado_fails(&["install", "clod"]).contains("claude, codex"));
}

#[test]
fn a_profile_of_the_operators_can_be_installed_but_not_by_an_agent() {
    let team = Team::with(
        r#"[agents.mine]
        command = ["mine"]
        install = [{ file = "mine.json", settings = '{"servers": {"recado": [{home:json}]}}' }]"#,
    );
    let web = team.start("web");
    assert!(web.try_run(&["recado", "install", "mine"]).stderr.contains("the operator's"));
    assert!(!at(&team, "mine.json").exists());

    team.recado(&["install", "mine"]);
    let settings: Value = serde_json::from_str(&read(&team, "mine.json")).unwrap();
    assert_eq!(settings, json!({"servers": {"recado": [team.path("recado")]}}));
    assert!(web.try_run(&["recado", "uninstall", "mine"]).stderr.contains("the operator's"));
}

#[test]
fn an_agent_outside_tmux_is_listed_as_one_that_cannot_be_woken() {
    let team = Team::new();
    let web = team.start("web");
    let [program, arguments @ ..] = team.by_hand();
    let mut command = team.command(program);
    command.args(arguments).current_dir(team.folder("notes"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();

    let notes = team.newcomer();
    assert_has!(team.session(&notes.id), {"wakeable": false, "unread": 0});
    assert_has!(team.session(&web.id), {"wakeable": true});
    let table = stdout_of(team.command("recado").arg("sessions"));
    assert!(table.contains(&format!("@{} cannot be woken", notes.name)), "{table}");
    notes.exit(0);
    child.wait().unwrap();
}

#[test]
fn a_hook_that_comes_before_the_shim_counts() {
    let team = Team::with("[agents.early]\ncommand = [\"early\"]");
    team.start("web");
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
        "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "", "version": ""},
    }});
    let hook = r#"echo '{"session_id": "c1"}' | recado hook idle"#;
    write(&team, "notes/early", &format!("{hook}; (echo '{hello}'; cat) | recado mcp"));
    let open = || {
        let mut command = team.command("sh");
        command.arg("early").current_dir(at(&team, "notes"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let is_it = |row: &Value| row["agent"] == "early" && row["state"] == "idle";
        let row = eventually("it to be idle", || team.rows(&["sessions"]).into_iter().find(is_it));
        child.wait().unwrap();
        team.await_state(row.text("session_id"), "ended");
        row.text("session_id").to_owned()
    };
    assert_eq!(open(), open(), "the conversation that the hook named was lost");
}

#[test]
fn an_agent_that_runs_and_may_write_its_settings_back_is_warned_of() {
    let sandbox = Sandbox::new();
    write(&sandbox, "claude", "echo ready; read -r line");
    let mut command = sandbox.command("sh");
    command.arg(at(&sandbox, "claude")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut claude = command.spawn().unwrap();
    claude.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let pid = claude.id().to_string();
    let warns = |command| {
        let result = sandbox.recado(&[command, "claude"]);
        let warning = result.text("message").split_once("claude is running").unwrap_or_default().1;
        warning.contains(STATE) && warning.split([' ', ',', ')']).any(|word| word == pid)
    };

    assert!(warns("install"));
    assert!(!warns("install"), "nothing changed");
    assert!(warns("uninstall"));
    claude.wait().unwrap();
    assert!(!warns("install"));
}
