//! A machine's Unix socket. Whoever can connect to it counts as that machine, so its mode matters.
//!
//! Its folder may be mounted in a container, which can replace any entry in it at any time.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use recado_sys::fs::PinnedFile;
use tokio::net::UnixListener;

/// A socket's file, which is removed when this is dropped.
pub struct SocketFile {
    path: PathBuf,
    file: PinnedFile,
}

/// Listens at `path`, and creates its folder if necessary.
pub fn bind(path: &Path) -> Result<(UnixListener, SocketFile)> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let listener = recado_supervisor::listen(path)?;
    let file = PinnedFile::open(path)?;
    ensure!(file.metadata()?.file_type().is_socket(), "{} was replaced", path.display());
    // A plain `chmod` would follow a symbolic link that was put in the socket's place.
    file.set_mode(mode_in(folder))
        .with_context(|| format!("cannot set the mode of {}", path.display()))?;
    Ok((listener, SocketFile { path: path.to_owned(), file }))
}

/// The mode for a socket in this folder. A container's user is seldom the operator, so the socket
/// is open to everyone if a private folder above it keeps other users out. Otherwise only the
/// operator may connect.
fn mode_in(folder: &Path) -> u16 {
    let own = recado_sys::process::effective_user();
    let is_private = |it: fs::Metadata| it.uid() == own && it.mode() & 0o011 == 0;
    let sheltered = folder
        .canonicalize()
        .is_ok_and(|folder| folder.ancestors().any(|it| it.metadata().is_ok_and(is_private)));
    if sheltered { 0o666 } else { 0o600 }
}

impl SocketFile {
    /// Whether the path still leads to this socket.
    pub fn is_in_place(&self) -> bool {
        let identity = |it: std::io::Result<fs::Metadata>| it.ok().map(|it| (it.dev(), it.ino()));
        identity(fs::symlink_metadata(&self.path)) == identity(self.file.metadata())
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if self.is_in_place() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[tokio::test]
    async fn a_socket_is_open_to_other_users_only_under_a_private_folder() {
        let root = tempfile::tempdir_in("/tmp").unwrap();
        let path = root.path().join("box/host.sock");
        for (folder, socket) in [(0o700, 0o666), (0o755, 0o600), (0o710, 0o600)] {
            fs::set_permissions(root.path(), Permissions::from_mode(folder)).unwrap();
            let bound = bind(&path).unwrap();
            assert_eq!(path.metadata().unwrap().mode() & 0o777, socket, "in {folder:o}");
            drop(bound);
            assert!(!path.exists());
        }
    }

    #[tokio::test]
    async fn only_a_stale_socket_is_replaced() {
        let root = tempfile::tempdir_in("/tmp").unwrap();
        let [stale, live, datagram, link, file] =
            ["stale", "live", "datagram", "link", "file"].map(|name| root.path().join(name));
        drop(UnixListener::bind(&stale).unwrap());
        let _live = UnixListener::bind(&live).unwrap();
        let _datagram = std::os::unix::net::UnixDatagram::bind(&datagram).unwrap();
        std::os::unix::fs::symlink(&stale, &link).unwrap();
        fs::write(&file, "notes").unwrap();

        for taken in [&live, &datagram, &link, &file] {
            let before = taken.symlink_metadata().unwrap().ino();
            assert!(bind(taken).is_err(), "{taken:?}");
            assert_eq!(taken.symlink_metadata().unwrap().ino(), before);
        }
        let bound = bind(&stale).unwrap();
        fs::rename(&file, &stale).unwrap();
        drop(bound);
        assert_eq!(fs::read_to_string(&stale).unwrap(), "notes");
    }
}
