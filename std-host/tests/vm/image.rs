//! The VM's root file system: busybox, the kernel's modules, the static shim and this machine's tmux.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use recado_testkit::stdout_of;

/// An initramfs under construction.
pub struct Image {
    root: PathBuf,
}

impl Image {
    /// Fills the folder `root` with what every test needs.
    pub fn new(root: PathBuf) -> Self {
        let image = Self { root };
        image.script("/init", include_str!("init.sh"));
        image.copy(tools().join("bin/busybox"), "/bin/busybox");
        image.copy(tools().join("modules"), "/modules");
        image.copy(made_by("build-shim", "recado-shim"), "/bin/recado-shim");

        image.installed_program("tmux");
        // tmux does not start without a UTF-8 locale.
        image.copy("/usr/lib/locale/C.utf8", "/usr/lib/locale/C.utf8");
        image
    }

    /// Adds an executable file with this text.
    pub fn script(&self, to: &str, text: &str) {
        let path = self.destination(to);
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Adds a stripped copy of a program, and its shared libraries.
    pub fn program(&self, from: impl AsRef<Path>, to: &str) {
        stdout_of(Command::new("strip").arg(from.as_ref()).arg("-o").arg(self.destination(to)));
        let libraries = stdout_of(Command::new("ldd").arg(from.as_ref()));
        for library in libraries.split_whitespace().filter(|word| word.starts_with('/')) {
            self.copy(library, library);
        }
    }

    /// Adds a program from this machine's `PATH` to `/bin`.
    pub fn installed_program(&self, name: &str) {
        let path = stdout_of(Command::new("sh").args(["-c", r#"command -v "$0""#, name]));
        self.program(path, &format!("/bin/{name}"));
    }

    /// Writes the cpio archive that the kernel unpacks.
    pub fn pack(self, to: &Path) {
        let mut cpio = Command::new("sh");
        cpio.args(["-c", r#"find . | "$0" cpio -o -H newc >"$1""#]);
        stdout_of(cpio.arg(tools().join("bin/busybox")).arg(to).current_dir(self.root));
    }

    fn copy(&self, from: impl AsRef<Path>, to: &str) {
        stdout_of(Command::new("cp").arg("-RL").arg(from.as_ref()).arg(self.destination(to)));
    }

    fn destination(&self, inside: &str) -> PathBuf {
        let path = self.root.join(inside.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}

/// Returns the folder with QEMU, the kernel and busybox.
pub fn tools() -> PathBuf {
    made_by("install-vm", "tools/vm/installed").parent().unwrap().to_owned()
}

fn made_by(script: &str, file: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target").join(file);
    assert!(path.exists(), "there is no target/{file}; run scripts/{script}");
    path
}
