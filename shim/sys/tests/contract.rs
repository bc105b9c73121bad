//! What Recado relies on from every back end, on every system. Only POSIX programs are run.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};
use std::{env, io, thread};

use recado_sys::fs::{PinnedFile, file_id, is_on_network, read_regular, sync_tree};
use recado_sys::process::{self as sys, Process, ProcessStatus, Signal, ancestors};
use recado_sys::socket::{MAX_PATH_BYTES, is_stale, peer_pid, wait_for_hangup};
use recado_sys::terminal::{input_terminal_of, is_canonical, quiet_since, reads_pipe};
use recado_sys::watch::{FileWatcher, WriteWatcher};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use tempfile::TempDir;

/// Tells [`helper`] what to do.
const ROLE: &str = "RECADO_TEST_ROLE";

/// Not a test: the child that the tests inspect. It is this program, because macOS hides the
/// environment of its own. It plays its role, says so, and runs until its input ends.
#[test]
#[ignore = "the other tests run it"]
fn helper() {
    let Ok(role) = env::var(ROLE) else { return };
    let mut _connection = None;
    match &*role {
        "terminal" => {
            rustix::process::setsid().unwrap();
            rustix::process::ioctl_tiocsctty(io::stdin()).unwrap();
        }
        "client" => _connection = Some(UnixStream::connect("socket").unwrap()),
        "tethered" => {
            sys::detach_from_terminal().unwrap();
            sys::die_with_parent().unwrap();
        }
        _ => {}
    }
    println!("\nready {} {}", process::id(), sys::own_program().unwrap().display());
    let _ = io::stdin().read_to_end(&mut Vec::new());
}

struct Helper {
    child: Child,
    pid: u32,
    own_program: PathBuf,
}

impl Helper {
    fn command(program: &Path, role: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["helper", "--exact", "--ignored", "--nocapture"]).env(ROLE, role);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    fn in_role(role: &str) -> Command {
        Self::command(&env::current_exe().unwrap(), role)
    }

    fn start(command: &mut Command) -> Self {
        // A file that was just copied is busy while a child that another test forked has it open.
        let mut child = until(|| command.spawn().ok());
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let ready = lines.find_map(|it| it.strip_prefix("ready ").map(String::from)).unwrap();
        let (pid, own_program) = ready.split_once(' ').unwrap();
        Self { child, pid: pid.parse().unwrap(), own_program: own_program.into() }
    }

    fn status(&self) -> ProcessStatus {
        ProcessStatus::of(self.pid).unwrap()
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[track_caller]
fn until<T>(mut find: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        match find() {
            Some(found) => return found,
            None => assert!(Instant::now() < deadline, "it never happened"),
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// A folder with a short, canonical path. On macOS `/tmp` is a link.
fn folder() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir_in(Path::new("/tmp").canonicalize().unwrap()).unwrap();
    let path = folder.path().to_owned();
    (folder, path)
}

#[test]
fn a_process_has_its_parent_group_session_and_start() {
    let before = SystemTime::now();
    let helper = Helper::start(Helper::in_role("").process_group(0));
    let (status, own) = (helper.status(), ProcessStatus::of(process::id()).unwrap());
    assert_eq!((status.parent, status.group), (process::id(), helper.pid));
    assert_eq!(status.session, own.session);
    let chain: Vec<_> = ancestors(helper.pid).map(|it| it.process).take(2).collect();
    assert_eq!(chain, [status.process, own.process]);
    assert!(own.process.is_older_than(status.process) && status.process.is_from_this_boot());
    // Linux's own clock for this has a hundredth of a second.
    assert!(status.process.start_time().unwrap() + Duration::from_millis(20) >= before);
    assert!(sys::user_pids().any(|pid| pid == helper.pid) && sys::shares_mounts(helper.pid));

    status.process.signal(Signal::STOP);
    until(|| helper.status().is_stopped.then_some(()));
    status.process.continue_group();
    until(|| (!helper.status().is_stopped).then_some(()));
}

#[test]
fn a_process_has_its_arguments_variables_and_folder() {
    let (_folder, path) = folder();
    let mut command = Helper::in_role("");
    let helper = Helper::start(command.arg("two words").env("PAIR", "a=b é").current_dir(&path));
    assert_eq!(sys::arguments_of(helper.pid).last().unwrap(), "two words");
    assert_eq!(sys::variable_of(helper.pid, "PAIR").unwrap(), "a=b é");
    assert_eq!(sys::working_folder_of(helper.pid).unwrap(), path);
    assert_eq!(sys::find_working_in(&path).unwrap().process.pid, helper.pid);
}

#[tokio::test]
async fn a_process_counts_as_exited_before_it_is_reaped() {
    let mut helper = Helper::start(&mut Helper::in_role(""));
    let process = helper.status().process;
    assert!(process.is_running() && !process.is_gone());
    tokio::join!(process.exited(), async { drop(helper.child.stdin.take()) });
    assert!(!process.is_running() && Process::of(helper.pid).is_none());
    until(|| process.is_gone().then_some(()));
}

#[test]
fn a_tethered_process_dies_with_its_parent() {
    let helper = Helper::in_role("tethered");
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#""$@"; exit"#, "sh"]).arg(helper.get_program()).args(helper.get_args());
    let (input, _open) = io::pipe().unwrap();
    let helper = Helper::start(shell.env(ROLE, "tethered").stdin(input).stdout(Stdio::piped()));
    let process = helper.status().process;
    drop(helper);
    until(|| (!process.is_running()).then_some(()));
}

#[test]
fn a_terminal_is_told_from_a_pipe_and_a_file() {
    let controller = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&controller).and(unlockpt(&controller)).unwrap();
    let path = PathBuf::from(ptsname(&controller, Vec::new()).unwrap().to_str().unwrap());
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY;
    let terminal = File::from(rustix::fs::open(&path, flags, rustix::fs::Mode::empty()).unwrap());
    let helper = Helper::start(Helper::in_role("terminal").stdin(terminal.try_clone().unwrap()));
    assert_eq!(
        (helper.status().foreground, helper.status().session),
        (Some(helper.pid), helper.pid)
    );
    assert_eq!((input_terminal_of(helper.pid), reads_pipe(helper.pid)), (Some(path), false));
    assert!(is_canonical(helper.pid) && quiet_since(helper.pid).is_some());
    let mut modes = tcgetattr(&terminal).unwrap();
    modes.make_raw();
    tcsetattr(&terminal, OptionalActions::Now, &modes).unwrap();
    assert!(!is_canonical(helper.pid));

    let piped = Helper::start(&mut Helper::in_role("tethered"));
    assert_eq!((input_terminal_of(piped.pid), reads_pipe(piped.pid)), (None, true));
    assert_eq!(piped.status().foreground, None);
    let mut quiet = Command::new("sleep").arg("30").stdin(Stdio::null()).spawn().unwrap();
    assert_eq!((input_terminal_of(quiet.id()), reads_pipe(quiet.id())), (None, false));
    quiet.kill().and_then(|()| quiet.wait()).unwrap();
}

#[test]
fn an_open_file_is_found_even_after_it_is_removed() {
    let (_folder, path) = folder();
    let lock = path.join("the.lock");
    let helper = Helper::start(Helper::in_role("").stderr(File::create(&lock).unwrap()));
    let id = file_id(&lock);
    assert!(sys::has_open(helper.pid, &lock) && !sys::has_open(helper.pid, &path));
    fs::remove_file(&lock).and(fs::write(&lock, "")).unwrap();
    assert!(!sys::has_open(helper.pid, &lock));
    assert_eq!(sys::open_file_named(helper.pid, "the.lock".as_ref()), id);
}

#[test]
fn a_program_in_homebrews_cellar_is_known_by_its_lasting_link() {
    let (_folder, prefix) = folder();
    let program = prefix.join("Cellar/recado/1.0/bin/recado");
    for folder in [program.parent().unwrap(), &prefix.join("opt"), &prefix.join("bin")] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::copy(env::current_exe().unwrap(), &program).unwrap();
    symlink(&program, prefix.join("bin/recado")).unwrap();
    let start = || Helper::start(&mut Helper::command(&prefix.join("bin/recado"), ""));
    assert_eq!(start().own_program.as_os_str(), program);
    symlink("../Cellar/recado/1.0", prefix.join("opt/recado")).unwrap();
    let helper = start();
    assert_eq!(helper.own_program, prefix.join("opt/recado/bin/recado"));

    assert_eq!(sys::replaced_program_of(helper.pid), None);
    fs::remove_file(&program).unwrap();
    assert!(sys::replaced_program_of(helper.pid).unwrap().ends_with("bin/recado"));
}

#[tokio::test]
async fn a_connection_names_its_peer_and_reports_a_hangup() {
    let (_folder, path) = folder();
    let listener = tokio::net::UnixListener::bind(path.join("socket")).unwrap();
    let helper = Helper::start(Helper::in_role("client").current_dir(&path));
    let (stream, _) = listener.accept().await.unwrap();
    assert_eq!(peer_pid(&stream).unwrap(), helper.pid);
    drop(helper);
    wait_for_hangup(&stream).unwrap();
}

#[test]
fn a_socket_fits_the_longest_path_and_is_stale_once_closed() {
    let (_folder, path) = folder();
    let path = path.join("s".repeat(MAX_PATH_BYTES - path.as_os_str().len() - 1));
    let listener = UnixListener::bind(&path).unwrap();
    let pinned = PinnedFile::open(&path).unwrap();
    pinned.set_mode(0o640).unwrap();
    assert!(pinned.metadata().unwrap().file_type().is_socket() && !is_stale(&path));
    assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o640);
    drop(listener);
    until(|| is_stale(&path).then_some(()));
}

#[test]
fn a_pinned_files_mode_is_never_set_through_a_link() {
    let (_folder, path) = folder();
    let (pinned, private) = (path.join("pinned"), path.join("private"));
    fs::write(&pinned, "").and(fs::write(&private, "")).unwrap();
    let (file, mode) = (PinnedFile::open(&pinned).unwrap(), private.metadata().unwrap().mode());
    fs::remove_file(&pinned).and(symlink(&private, &pinned)).unwrap();
    let _ = file.set_mode(0o777);
    assert_eq!(private.metadata().unwrap().mode(), mode);
}

#[test]
fn a_local_tree_can_be_synced() {
    let (_folder, path) = folder();
    fs::create_dir(path.join("inner")).and(fs::write(path.join("inner/file"), "x")).unwrap();
    symlink("nowhere", path.join("link")).unwrap();
    sync_tree(&path).unwrap();
    assert!(!is_on_network(&path) && sync_tree(&path.join("missing")).is_err());
}

fn saved(watcher: &mut FileWatcher) -> Option<Option<Vec<u8>>> {
    let saved = watcher.take_saved(|path| read_regular(path, 1024)).unwrap();
    saved.into_iter().next().map(|(_, contents)| contents.unwrap())
}

#[test]
fn a_file_is_reported_after_each_kind_of_save() {
    let (_folder, folder) = folder();
    let (path, other) = (folder.join("new/config"), folder.join("other"));
    let mut watcher = FileWatcher::new().unwrap();
    watcher.watch([path.clone()].into());
    let mut expect = |text: Option<&str>| {
        until(|| saved(&mut watcher).filter(|it| it.as_deref() == text.map(str::as_bytes)))
    };
    expect(None);
    fs::create_dir(folder.join("new")).and(fs::write(&path, "created")).unwrap();
    expect(Some("created"));
    fs::write(&path, "rewritten").unwrap();
    expect(Some("rewritten"));
    fs::write(&other, "renamed").and(fs::rename(&other, &path)).unwrap();
    expect(Some("renamed"));
    fs::write(&other, "linked").and(fs::remove_file(&path)).and(symlink(&other, &path)).unwrap();
    expect(Some("linked"));
    fs::write(&other, "through the link").unwrap();
    expect(Some("through the link"));
    fs::remove_file(&path).unwrap();
    expect(None);
}

#[test]
fn a_file_is_not_reported_while_its_writer_has_it_open() {
    let (_folder, folder) = folder();
    let mut watcher = FileWatcher::new().unwrap();
    watcher.watch([folder.join("config")].into());
    let mut file = File::create(folder.join("config")).unwrap();
    file.write_all(b"half").unwrap();
    assert_eq!(saved(&mut watcher), None);
    // A pause in the writing changes nothing.
    until(|| watcher.next_due().is_none_or(|due| due.is_zero()).then_some(()));
    assert_eq!(saved(&mut watcher), None);
    drop(file);
    assert_eq!(until(|| saved(&mut watcher)), Some(b"half".to_vec()));
}

#[test]
fn a_write_wakes_a_write_watcher() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let watcher = WriteWatcher::new().unwrap();
    watcher.add(log.path()).unwrap();
    fs::write(&log, "line").unwrap();
    watcher.wait().unwrap();
}
