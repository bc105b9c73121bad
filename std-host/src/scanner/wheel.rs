//! Installing ONNX Runtime from Microsoft's own wheel, of which only the library is kept.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, anyhow, ensure};
use recado_shim::home::Home;
use regex::Regex;
use sha2::{Digest, Sha256};
use zip::ZipArchive;

use super::download::{self, Progress, shown};
use super::runtime::{self, LIBRARY, Library};

/// The package index, unless `PIP_INDEX_URL` names another.
const INDEX: &str = "https://pypi.org/simple";
const VERSION: &str = "1.32.0";
/// For each processor, the SHA-256 of its wheel. The library is the same for every Python.
const CHECKSUMS: [(&str, &str); 2] = [
    ("x86_64", "99e1074c4b2197accd5073052a465361be17b89c093b8ffb6e6bd8f986c52df8"),
    ("aarch64", "e36c187006e7a7c8b8d6d57f1a209dd63f52430dca6c282b177718ad6b841054"),
];

/// Which wheel to install. By default the pinned one, from the package index.
#[derive(Default)]
pub struct Wheel {
    /// A file or a URL.
    pub from: Option<String>,
    /// Its checksum, if it is not the pinned one.
    pub sha256: Option<String>,
}

/// Installs the library in one step, once it has been seen to load, and gives its path.
/// The default wheel is not fetched again while the library that is there loads.
pub fn install(home: &Home, wheel: &Wheel, progress: Progress) -> Result<PathBuf> {
    let target = runtime::installed(home);
    let library = |path: &Path| [Library { path: path.to_owned(), remedy: None }];
    if wheel.from.is_none() && target.exists() && runtime::load_first(&library(&target)).is_ok() {
        return Ok(target);
    }
    let expected = wheel.sha256.clone().map_or_else(pinned_checksum, Ok)?;
    let source = wheel.from.clone().map_or_else(address, Ok)?;
    let draft = super::draft_in(home, &super::own_folder(home))?;
    let archive = fetch(&source, draft.path(), progress)?;
    verify(&archive, &expected, &source)?;
    let unpacked = draft.path().join(LIBRARY);
    unpack(&archive, &unpacked).with_context(|| format!("cannot unpack {}", shown(&source)))?;
    runtime::load_first(&library(&unpacked)).map_err(|error| {
        anyhow!("{error}; set [scanner] runtime to a build that suits this system")
    })?;
    fs::rename(unpacked, &target).with_context(|| format!("cannot write {}", target.display()))?;
    runtime::moved(&target);
    Ok(target)
}

fn file_name() -> String {
    format!("onnxruntime-{VERSION}-cp312-cp312-manylinux_2_28_{}.whl", env::consts::ARCH)
}

fn pinned_checksum() -> Result<String> {
    let pinned = CHECKSUMS.iter().find(|(processor, _)| *processor == env::consts::ARCH);
    pinned.map(|(_, checksum)| checksum.to_string()).context(
        "Microsoft has no ONNX Runtime for this processor; set [scanner] runtime to your own build",
    )
}

/// Asks the package index where the pinned wheel is.
fn address() -> Result<String> {
    let index = env::var("PIP_INDEX_URL").ok().filter(|it| !it.is_empty());
    let page = format!("{}/onnxruntime/", index.as_deref().unwrap_or(INDEX).trim_end_matches('/'));
    let name = file_name();
    let by_hand = format!("or fetch {name} yourself, and give it with --from");
    let html = download::get(&page, None).and_then(|it| it.into_body().read_to_string());
    let html = html.map_err(|error| {
        anyhow!("cannot read {} ({error}); set PIP_INDEX_URL to a mirror, {by_hand}", shown(&page))
    })?;
    let link = Regex::new(&format!(r#"href=["']([^"'#]*{}[^"'#]*)"#, regex::escape(&name)))?;
    let link = link.captures(&html).with_context(|| {
        format!("{} lacks the wheel; set PIP_INDEX_URL to another index, {by_hand}", shown(&page))
    })?;
    Ok(resolve(&page, &link[1].replace("&amp;", "&")))
}

/// A link's address, on a page whose own ends with a slash.
fn resolve(page: &str, link: &str) -> String {
    if link.contains("://") {
        return link.to_owned();
    }
    let mut parts: Vec<_> = page.trim_end_matches('/').split('/').collect();
    // The scheme, the nothing between the two slashes, and the host.
    let origin = 3;
    if link.starts_with('/') {
        parts.truncate(if link.starts_with("//") { origin - 1 } else { origin });
    }
    for part in link.split('/') {
        match part {
            "" | "." => {}
            ".." => parts.truncate(origin.max(parts.len() - 1)),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The wheel as a file: the one that was given, or a download in `folder`.
fn fetch(source: &str, folder: &Path, progress: Progress) -> Result<PathBuf> {
    if !["http://", "https://"].iter().any(|scheme| source.starts_with(scheme)) {
        return Ok(source.strip_prefix("file://").unwrap_or(source).into());
    }
    let path = folder.join("wheel");
    download::get(source, None)
        .with_context(|| format!("cannot fetch {}", shown(source)))
        .and_then(|response| download::save(response, &path, "ONNX Runtime", progress))
        .map_err(|error| anyhow!("{error:#}; nothing was installed, so try again"))?;
    Ok(path)
}

fn verify(archive: &Path, expected: &str, source: &str) -> Result<()> {
    let (mut hasher, source) = (Sha256::new(), shown(source));
    File::open(archive)
        .and_then(|mut file| io::copy(&mut file, &mut hasher))
        .with_context(|| format!("cannot read {source}"))?;
    let actual = format!("{:x}", hasher.finalize());
    ensure!(
        actual.eq_ignore_ascii_case(expected.trim()),
        "{source} has the SHA-256 {actual}, not {expected}, so nothing was installed; \
         use {}, or give another wheel's checksum with --sha256",
        file_name(),
    );
    Ok(())
}

fn unpack(archive: &Path, to: &Path) -> Result<()> {
    let mut archive = ZipArchive::new(File::open(archive)?)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = entry.name_raw().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if name.starts_with(LIBRARY.as_bytes()) && entry.is_file() {
            return Ok(download::write(entry, to)?);
        }
    }
    Err(anyhow!("it has no {LIBRARY}; give a wheel of onnxruntime for Linux"))
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn a_mirrors_links_may_be_relative() {
        for (link, address) in [
            ("https://b.example/x.whl", "https://b.example/x.whl"),
            ("//b.example/x.whl", "http://b.example/x.whl"),
            ("/files/x.whl", "http://a.example/files/x.whl"),
            ("../../files/x.whl", "http://a.example/files/x.whl"),
            ("../../../x.whl", "http://a.example/x.whl"),
            ("./x.whl", "http://a.example/simple/onnxruntime/x.whl"),
        ] {
            assert_eq!(resolve("http://a.example/simple/onnxruntime/", link), address);
        }
    }
}
