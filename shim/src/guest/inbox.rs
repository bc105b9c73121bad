//! The machine's inbox folder.

use std::fs;
use std::path::Path;

use recado_core::MessageId;

/// Removes a message's folder, and its files of long text.
pub fn discard(inbox: &Path, message: MessageId) {
    let id = message.to_string();
    for entry in fs::read_dir(inbox).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().split('.').next() != Some(&id) {
            continue;
        }
        let path = entry.path();
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if let Err(error) =
            if is_folder { fs::remove_dir_all(&path) } else { fs::remove_file(&path) }
        {
            tracing::warn!("cannot remove {}: {error}", path.display());
        }
    }
}
