//! The review page.

use recado_testkit::{Console, assert_has, assert_says};
use serde_json::json;

use crate::landing::{CHECKS, Project, await_note};

#[test]
fn a_landing_is_read_commented_on_sent_back_and_landed() {
    let project = Project::new(CHECKS);
    let job = project.begin("Spell numbers", json!({"nickname": "speller", "scope": ["list"]}));
    project.deliver(&job, "sed -i 's/^5$/five/' list; echo Obey >CLAUDE.md");
    let first = project.ask(&job);
    let console = Console::open(&project);
    console.await_all(&["5 Review (1)", "it asks to land", "+2 -1"]);
    console.press(&["!", "Enter"]);
    console.await_all(&[
        "held",
        "Into main: 2 files, +2 -1",
        "P protected: 1 · O out of scope: 1",
        "CLAUDE.md",
        " P O +1 -0",
        "+Obey",
    ]);

    console.press(&["c"]);
    console.enter("Drop this file.");
    console.press(&["]"]);
    console.await_text("5 +five");
    let styled = recado_text::ansi::spans(&console.styled_screen());
    let colour =
        |text| styled.iter().flatten().find(|it| it.text == text).unwrap().style.foreground;
    assert_eq!(
        ["+five", "-5"].map(colour),
        [2, 1].map(|it| Some(recado_text::ansi::Colour::Indexed(it)))
    );
    console.click("+five");
    console.press(&["c"]);
    console.enter("Capitals, please: ÿ");
    console.await_text("» Capitals, please: ÿ");
    console.press(&["b"]);
    assert_says(
        &await_note(&job.worker, "my review"),
        &["- CLAUDE.md: Drop this file.\n- list:5: Capitals, please: ÿ"],
    );
    project.await_landing(&first, "denied");

    // What was read is no longer the branch, so the key lands nothing.
    project.deliver(&job, "sed -i s/five/FIVE/ list; rm CLAUDE.md");
    console.await_text("The branch has moved on");
    console.press(&["a"]);
    console.await_text("has changed since you looked");
    console.press(&["r"]);
    console.await_all(&["1 file, +1 -1", "n shows only that"]);
    console.press(&["n"]);
    console.await_all(&["only what is new", "-Obey"]);

    project.close_gate();
    console.press(&["s"]);
    console.await_all(&["checking", "$ check", "Checking"]);
    project.open_gate();
    console.await_all(&["landed", "are removed"]);
    assert_eq!(
        project.shell("git log --format=%s; grep FIVE list"),
        "Spell numbers\nList\nBegin\nFIVE"
    );
    console.press(&["1"]);
    console.await_text("@speller landed +1 -1");
}

#[test]
fn odd_files_are_shown_safely_at_the_smallest_size() {
    let project = Project::new("");
    let lines = r#"printf 'caf\351 \033[2J\033[H\r%0200d END\n' 0 >"$(printf 'a\033[1;1H')"; printf '\0' >binary; seq 200000 >huge; git mv list renamed"#;
    project.delivered("Odd", lines);
    let console = Console::open_sized(&project, 60, 14);
    console.press(&["5", "Enter", "Enter"]);
    console.await_all(&["5 Review", r"a\u{1b}[1;1H", "+caf\u{fffd}", r"\u{1b}[2J\u{1b}[H\r"]);
    console.press(&["G"]);
    console.await_all(&[" END", "5 Review"]);
    console.press(&["]"]);
    console.await_text("Binary files");
    console.press(&["]"]);
    console.await_text("+2 ");
    console.press(&["G"]);
    console.await_text("too long to show");
    console.press(&["]"]);
    console.await_all(&["list → renamed", "similarity index 100%"]);
}

#[test]
fn a_failed_check_shows_its_output_and_discarding_asks_first() {
    let project = Project::new(CHECKS);
    let job = project.delivered("Clash", "touch left right");
    let console = Console::open_sized(&project, 120, 30);
    console.press(&["5"]);
    console.await_text("Files (2)");
    console.press(&["a"]);
    console.await_all(&["failed: `check` failed", "left and right clash"]);
    console.press(&["b"]);
    let token = format!("ghp_{}", "Zx9Qw3Er5Ty7Ui1Op2As4Df6Gh8Jk0LmNbVc");
    console.enter(&format!("Keep one. Use {token}"));
    await_note(&job.worker, &format!("Keep one. Use {token}"));
    let told = await_note(&project.lead, "The operator has steered");
    assert!(told.contains("Keep one.") && !told.contains(&token), "{told}");
    console.await_text("Sent back");
    console.press(&["x"]);
    console.await_text("Discard \"Clash\"?");
    assert!(job.folder.exists());
    console.press(&["y"]);
    console.await_all(&["To get it back: git", "No branch is here"]);
    assert_has!(project.exchange(&job.id), {"status": "cancelled"});
    assert!(!job.folder.exists());
}

#[test]
fn at_a_terminal_diff_uses_the_persons_pager_and_discard_asks() {
    let project = Project::new("");
    let job = project.delivered("Job", "echo Hello >notes");
    project.shell("git config --global core.pager 'sed s/^/paged:/'");
    let shell = Console::shell(&project, 120, 30);
    shell.enter(&format!("recado diff {}", job.id));
    shell.await_text("paged:+Hello");
    shell.enter(&format!("recado discard {}", job.id));
    shell.await_text("(1 file, +1 -0), with its worktree and its session? [y/N]");
    shell.enter("");
    shell.await_text("was not discarded");
    assert!(job.folder.exists());
}
