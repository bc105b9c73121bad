//! Recognises credential files and folders by name, ignoring letter case.

use std::path::Path;

/// Folders in which everything but public keys is secret. Each is a path suffix.
const FOLDERS: [&str; 8] = [
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".kube",
    ".password-store",
    ".config/gcloud",
    ".local/share/keyrings",
];

/// Files whose purpose is to hold credentials. Each is a path suffix.
const FILES: [&str; 34] = [
    ".netrc",
    "_netrc",
    ".git-credentials",
    ".config/git/credentials",
    ".config/gh/hosts.yml",
    ".config/glab-cli/config.yml",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".htpasswd",
    ".s3cfg",
    ".boto",
    ".vault-token",
    ".dev.vars",
    ".dockercfg",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    "credentials.tfrc.json",
    "application_default_credentials.json",
    "rclone.conf",
    "huggingface/token",
    "huggingface/stored_tokens",
    // The agents' own credentials. Their folders can be moved, so a distinctive name is listed
    // without its folder.
    ".credentials.json",
    ".claude.json",
    ".codex/auth.json",
    "oauth_creds.json",
    "mcp-oauth-tokens.json",
    "opencode/auth.json",
    "opencode/mcp-auth.json",
    ".pi/agent/auth.json",
    ".copilot/config.json",
    "github-copilot/apps.json",
];

/// The extensions of keys and key stores. A `.pem` may be a certificate, so its contents decide.
const EXTENSIONS: [&str; 9] =
    ["key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx", "tfstate"];

/// The prefixes of the key names that `ssh-keygen` makes.
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];

/// Parts of a name that mark an environment file as a template.
const TEMPLATES: [&str; 8] =
    ["example", "examples", "sample", "template", "tmpl", "dist", "defaults", "schema"];

/// Whether a file holds credentials, judging by its name and by the folders in `path`.
pub fn is_credential_file(path: &Path) -> bool {
    let path = lowercase(path);
    let name = path.rsplit('/').next().unwrap_or_default();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_ssh_key = extension.is_empty() && SSH_KEYS.iter().any(|key| name.starts_with(key));
    extension != "pub"
        && (is_ssh_key
            || is_environment_file(name)
            || EXTENSIONS.contains(&extension)
            || FILES.iter().any(|file| ends_with(&path, file))
            || is_in_credential_folder(&path))
}

/// Whether a folder holds credentials, or lies in one that does. A folder called `.env` does not
/// count, because it is a Python virtual environment.
pub fn is_credential_folder(path: &Path) -> bool {
    is_in_credential_folder(&lowercase(path))
}

fn is_in_credential_folder(path: &str) -> bool {
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    ends.map(|end| &path[..end]).any(|it| FOLDERS.iter().any(|folder| ends_with(it, folder)))
}

/// `.env`, `.env.local`, `.env-prod` and `prod.env`, but not `.envrc`, which is often only a
/// script.
fn is_environment_file(name: &str) -> bool {
    let separators = ['.', '-', '_', '~'];
    let begins = name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(separators));
    (begins || name.ends_with(".env"))
        && !name.split(separators).any(|part| TEMPLATES.contains(&part))
}

fn ends_with(path: &str, names: &str) -> bool {
    path.strip_suffix(names).is_some_and(|before| before.is_empty() || before.ends_with('/'))
}

fn lowercase(path: &Path) -> String {
    path.to_string_lossy().to_ascii_lowercase()
}
