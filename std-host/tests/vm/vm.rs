//! A VM for one test. QEMU's processes have the sandbox's `HOME`, so they end with the sandbox.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, thread};

use recado_testkit::{Sandbox, kill, poll_for, stdout_of, until};

use crate::image::{self, Image};

/// A word on the kernel's command line that only a test VM has.
pub const MARKER: &str = "recado.test-vm";
/// The timeout for a boot or for one command. Emulation is slow, and only a bug should reach it.
pub const TIMEOUT: Duration = Duration::from_secs(240);

/// A VM, which is off until its [`start_command`](Self::start_command) runs. A failing test prints
/// its console.
pub struct Vm<'a> {
    sandbox: &'a Sandbox,
    folder: PathBuf,
}

impl<'a> Vm<'a> {
    /// Builds the VM's image, to which `customise` can add files. At boot, the VM runs `/etc/rc` if
    /// it exists.
    pub fn new(sandbox: &'a Sandbox, customise: impl FnOnce(&Image)) -> Self {
        let folder = sandbox.folder("vm");
        let image = Image::new(folder.join("root"));
        customise(&image);
        image.pack(&folder.join("initrd"));
        Self { sandbox, folder }
    }

    /// Returns the command line that boots the VM.
    pub fn start_command(&self) -> [String; 3] {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vm/start.sh").into();
        [script, image::tools(), self.folder.clone()].map(|path| path.display().to_string())
    }

    /// Returns the Unix socket on which the VM's connections to CID 2, port 5835, arrive.
    pub fn host_socket(&self) -> PathBuf {
        self.folder.join("v.sock_5835")
    }

    /// Returns how many times the start command has run.
    pub fn starts(&self) -> usize {
        self.log("starts").lines().count()
    }

    /// Waits until the VM accepts commands.
    #[track_caller]
    pub fn await_boot(&self) {
        let ended =
            |console: &String| console.contains("the VM is up") || console.contains("panic");
        let console = poll_for(TIMEOUT, || Some(self.console()).filter(ended));
        assert!(console.is_some_and(|it| it.contains("the VM is up")), "the VM did not boot");
    }

    /// Runs a shell line in the VM, asserts that it succeeds, and returns its trimmed output.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        finish(self.shell(), line)
    }

    fn shell(&self) -> UnixStream {
        let shell = UnixStream::connect(self.folder.join("shell.sock")).expect("a running VM");
        shell.set_read_timeout(Some(TIMEOUT)).unwrap();
        shell
    }

    /// Gives the VM an empty ext4 disk, as `/dev/vda`.
    pub fn add_disk(&self) {
        let mkfs = r#"PATH=$PATH:/usr/sbin:/sbin mke2fs -q -t ext4 "$0" 1G"#;
        stdout_of(self.sandbox.command("sh").args(["-c", mkfs]).arg(self.folder.join("disk.img")));
    }

    /// Kills every process of the sandbox, and so the VM, which loses whatever it has not written to its
    /// disk. Returns the whole lines that its console has shown.
    pub fn cut_power(&self) -> String {
        self.sandbox.processes().into_iter().for_each(kill);
        let mut console = self.console();
        console.truncate(console.rfind('\n').unwrap_or(0));
        fs::remove_file(self.folder.join("console.log")).unwrap();
        console
    }

    /// What the console has shown since the boot.
    pub fn console(&self) -> String {
        self.log("console.log")
    }

    /// Boots the VM, and waits until it accepts commands.
    pub fn boot(&self) {
        let [program, arguments @ ..] = self.start_command();
        stdout_of(self.sandbox.command(program).args(arguments));
        self.await_boot();
    }

    fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(name)).unwrap_or_default()).into_owned()
    }
}

impl Drop for Vm<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("── the VM's console\n{}", self.console());
            eprintln!("── its vsock device\n{}", self.log("vhost.log"));
        }
    }
}

/// Sends `line` as the end of the shell's current command, and returns that command's output.
#[track_caller]
fn finish(mut shell: UnixStream, line: &str) -> String {
    writeln!(shell, "{line}").unwrap();
    let mut output = String::new();
    for printed in BufReader::new(shell).lines().map_while(Result::ok) {
        match printed.strip_prefix("@@ ") {
            Some("0") => return output.trim().to_owned(),
            Some(status) => panic!("`{line}` failed ({status}) in the VM:\n{output}"),
            None => output.extend([&printed, "\n"]),
        }
    }
    panic!("`{line}` never ended in the VM:\n{output}");
}

/// A token that proves that this process runs in a test VM, and so may open vsock.
pub struct InsideVm(());

/// Runs the current test again in a new VM, and runs `scenario` there.
pub fn inside(scenario: impl FnOnce(InsideVm)) {
    if fs::read_to_string("/proc/cmdline").unwrap().split_whitespace().any(|word| word == MARKER) {
        return scenario(InsideVm(()));
    }
    let sandbox = Sandbox::new();
    let vm = Vm::new(&sandbox, |image| {
        image.program(env::current_exe().unwrap(), "/bin/suite");
        image.program(env!("CARGO_BIN_EXE_recado"), "/bin/recado");
    });
    vm.boot();
    let test = thread::current().name().expect("a test's thread").to_owned();
    let suite = "RECADO_TEST_PROGRAM=/bin/recado suite";
    let printed = vm.run(&format!("{suite} {test} --exact --ignored --nocapture --color=never"));
    assert!(printed.contains(" 1 passed"), "{printed}");
}

#[test]
#[ignore = "needs scripts/build-shim and scripts/install-vm"]
fn a_command_stays_whole_when_orphans_end_in_the_middle_of_it() {
    let sandbox = Sandbox::new();
    let orphans = "while sleep 0.1; do (sleep 0.05 &); echo orphaned; done";
    let vm = Vm::new(&sandbox, |image| image.script("/etc/rc", orphans));
    vm.boot();

    let mut shell = vm.shell();
    write!(shell, "echo before ").unwrap();
    let orphaned = || vm.console().matches("orphaned").count();
    let so_far = orphaned();
    until("some orphans to end", || orphaned() > so_far + 3);
    assert_eq!(finish(shell, "after"), "before after");
}
