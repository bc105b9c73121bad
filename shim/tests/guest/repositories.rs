//! Finding a folder's repository, and making worktrees, in each layout that git has.

use std::fs;
use std::time::SystemTime;

use recado_git::{self as git, Git, Repository};

use crate::rig::{ONE, Rig};

/// Makes the repository `api`, with these options to `git init`.
fn rig_with(options: &str, lines: &str) -> Rig {
    let rig = Rig::new();
    let begin = format!(
        "git config --global user.name Test; git config --global user.email test@example.org
        git init -q -b main {options} api; cd api; mkdir src docs; echo 1 >src/a; echo 1 >docs/b
        git add .; git commit -qm first; {lines}"
    );
    rig.shell(&begin, &[]);
    rig
}

/// The top folder, git folder, common folder and main checkout, relative to the rig's folder.
fn find(rig: &Rig, folder: &str) -> Option<[String; 4]> {
    let found = Repository::find(&rig.home, &rig.path(folder))?;
    let main = found.main_checkout().unwrap_or(rig.path(""));
    let paths = [found.top, found.git_dir, found.common_dir, main];
    Some(paths.map(|it| it.strip_prefix(rig.path("")).unwrap().display().to_string()))
}

async fn open(rig: &Rig, folder: &str) -> anyhow::Result<Git> {
    let variables =
        [("PATH".into(), std::env::var_os("PATH").unwrap()), ("HOME".into(), rig.path("").into())];
    Git::open(&rig.home, &Repository::find(&rig.home, &rig.path(folder)).unwrap(), &variables).await
}

#[test]
fn checkouts_worktrees_and_submodules_are_found() {
    let rig = rig_with(
        "",
        "git worktree add -q ../side; git clone -q --bare . ../bare; git -C ../bare worktree add -q ../of-bare
        git -c protocol.file.allow=always submodule -q add ../bare module; mkdir src/.git",
    );
    assert_eq!(find(&rig, "api/src").unwrap(), ["api", "api/.git", "api/.git", "api"]);
    assert_eq!(
        find(&rig, "side/src").unwrap(),
        ["side", "api/.git/worktrees/side", "api/.git", "api"]
    );
    assert_eq!(find(&rig, "of-bare").unwrap(), ["of-bare", "bare/worktrees/of-bare", "bare", ""]);
    let module = "api/.git/modules/module";
    assert_eq!(find(&rig, "api/module/src").unwrap(), ["api/module", module, module, "api/module"]);
    assert_eq!([find(&rig, "bare"), find(&rig, "")], [None, None]);
}

#[test]
fn a_git_link_with_no_link_back_is_not_followed() {
    let rig = rig_with(
        "",
        "git worktree add -q ../side; cd ..; mkdir to-main to-side linked pipe redirected
        echo 'gitdir: ../api/.git' >to-main/.git; cp side/.git to-side; ln -s ../api/.git linked/.git
        mkfifo pipe/.git; git init -q redirected; echo ../../api/.git >redirected/.git/commondir",
    );
    for folder in ["to-main", "to-side", "linked", "pipe", "redirected"] {
        assert_eq!(find(&rig, folder), None, "{folder}");
    }
}

#[test]
fn a_separate_git_folder_counts_once_the_operator_works_there() {
    let before = SystemTime::UNIX_EPOCH;
    let rig = rig_with("--separate-git-dir store", "");
    if fs::metadata(rig.path("store")).unwrap().created().is_ok() {
        git::record_operator(&rig.home, &rig.path("api"), before).unwrap();
    }
    assert_eq!(find(&rig, "api"), None);
    git::record_operator(&rig.home, &rig.path("api"), SystemTime::now()).unwrap();
    assert_eq!(find(&rig, "api").unwrap(), ["api", "store", "store", "api"]);
}

#[test]
fn a_worktree_is_known_by_the_record_of_the_last_release() {
    let name = format!("api-{ONE}");
    let rig = rig_with("", &format!("git worktree add -q ../{name}; git init -q ../decoy"));
    let git_dir = format!("api/.git/worktrees/{name}");
    let record = serde_json::json!({"root": rig.path(&name), "branch": name, "git_dir": rig.path(&git_dir), "base": "0"});
    fs::write(rig.home.roster().join(format!("{ONE}.worktree")), record.to_string()).unwrap();
    fs::write(rig.path(&name).join(".git"), "gitdir: ../decoy/.git\n").unwrap();
    assert_eq!(find(&rig, &name).unwrap(), [&*name, &git_dir, "api/.git", "api"]);
}

#[tokio::test]
async fn a_worktree_is_made_in_each_layout_and_works_without_recados_folder() {
    let layouts = [
        ("", "git pack-refs --all", "docs src"),
        ("--object-format=sha256", "", "docs src"),
        ("", "git sparse-checkout set src", "src"),
        // An older git ignores this, and keeps its refs in files.
        (
            "",
            "cd ..; mv api old; GIT_DEFAULT_REF_FORMAT=reftable git clone -q --depth 1 \"file://$PWD/old\" api",
            "docs src",
        ),
    ];
    for (options, lines, files) in layouts {
        let rig = rig_with(options, lines);
        let (git, root) = (open(&rig, "api").await.unwrap(), rig.path("side"));
        let head = git.head().await.unwrap();
        for _ in 0..2 {
            git.add_worktree(root.to_str().unwrap(), "work", head).await.unwrap();
        }
        let listed =
            git.worktrees().await.unwrap().into_iter().map(|it| (it.root, it.branch.unwrap()));
        assert_eq!(
            listed.collect::<Vec<_>>(),
            [(rig.path("api"), "main".into()), (root, "work".into())]
        );

        fs::remove_dir_all(rig.home.repositories()).unwrap();
        let seen = rig.shell("cd side; git reset -q --hard; git status -sb; echo *", &[]);
        assert_eq!(seen, format!("## work\n{files}"), "{options} {lines}");
    }
}

#[tokio::test]
async fn a_worktree_gets_the_keys_of_git_crypt_and_leaves_them_behind() {
    let rig = rig_with("", "mkdir .git/git-crypt; echo made-up >.git/git-crypt/key");
    let (git, root) = (open(&rig, "api").await.unwrap(), rig.path("side"));
    git.add_worktree(root.to_str().unwrap(), "work", git.head().await.unwrap()).await.unwrap();
    let read = "cat \"$(git -C $1 rev-parse --absolute-git-dir)/git-crypt/key\"";
    assert_eq!(rig.shell(read, &["side"]), "made-up");
    git.remove_worktree(&root).await.unwrap();
    assert_eq!(rig.shell(read, &["api"]), "made-up");
}

#[tokio::test]
async fn another_users_repository_needs_safe_directory() {
    let rig = rig_with("", "");
    // Only root can change a folder's owner.
    if std::os::unix::fs::chown(rig.path("api/.git"), Some(65534), None).is_ok() {
        let refusal = open(&rig, "api").await.err().unwrap();
        assert!(refusal.to_string().contains("another user's"), "{refusal}");
        rig.shell("git config --global safe.directory \"$PWD/api\"", &[]);
    }
    assert!(open(&rig, "api").await.unwrap().head().await.is_some());
}

#[tokio::test]
async fn a_checkout_that_was_cut_short_is_finished() {
    let rig = rig_with(
        "",
        "git worktree add -q --no-checkout -b work ../side; touch .git/worktrees/side/index.lock",
    );
    let git = open(&rig, "api").await.unwrap();
    git.add_worktree(rig.path("side").to_str().unwrap(), "work", git.head().await.unwrap())
        .await
        .unwrap();
    assert_eq!(rig.shell("cd side; git status -s; cat src/a", &[]), "1");
}

#[tokio::test]
async fn a_command_that_could_enter_a_submodule_is_refused() {
    let rig = rig_with("", "");
    let refusal = open(&rig, "api").await.unwrap().run(&["add", "."]).await.unwrap_err();
    assert!(refusal.to_string().contains("not among the commands"), "{refusal}");
}
