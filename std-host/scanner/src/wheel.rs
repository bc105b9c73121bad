//! Installs ONNX Runtime from Microsoft's Python wheel. Only the library is kept.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, anyhow, ensure};
use recado_ipc::home::Home;
use regex::Regex;
use sha2::{Digest, Sha256};
use url::Url;
use zip::ZipArchive;

use super::client::Client;
use super::download::{self, Progress, without_credentials};
use super::runtime::{self, LIBRARY, Library};

/// The package index, unless `PIP_INDEX_URL` names another.
const INDEX: &str = "https://pypi.org/simple";
/// The pinned wheel for each system, as `sha256sum` lists files. The packages use the same ones. The
/// library is the same for every version of Python.
const WHEELS: &str = include_str!("../runtime-wheels.txt");

/// Which wheel to install. The default is the pinned one, from the package index.
#[derive(Default)]
pub struct Wheel {
    /// A path or a URL.
    pub from: Option<String>,
    /// The wheel's SHA-256, if it is not the pinned wheel.
    pub sha256: Option<String>,
}

/// Checks that the library loads, installs it atomically, and returns its path. The default wheel
/// is not fetched again if the installed library loads.
pub fn install(home: &Home, wheel: &Wheel, progress: Progress) -> Result<PathBuf> {
    let target = runtime::installed(home);
    let library = |path: &Path| [Library { path: path.to_owned(), advice: None }];
    if wheel.from.is_none() && target.exists() && runtime::load_first(&library(&target)).is_ok() {
        return Ok(target);
    }
    let expected = wheel.sha256.clone().map_or_else(|| pinned().map(|it| it.0.into()), Ok)?;
    let client = &mut Client::new(progress);
    let source = wheel.from.clone().map_or_else(|| pinned_url(client), Ok)?;
    let temp = super::temp_folder_in(home, &home.scanner())?;
    let archive = fetch(client, &source, temp.path(), progress)?;
    verify(&archive, &expected, &source)?;
    let unpacked = temp.path().join(LIBRARY);
    unpack(&archive, &unpacked)
        .with_context(|| format!("cannot unpack {}", without_credentials(&source)))?;
    runtime::load_first(&library(&unpacked)).map_err(|error| {
        anyhow!("{error}; set [scanner] runtime to a build that suits this system")
    })?;
    fs::rename(unpacked, &target).with_context(|| format!("cannot write {}", target.display()))?;
    runtime::record_move(&target);
    Ok(target)
}

/// The SHA-256 and the file name of the pinned wheel for this system.
fn pinned() -> Result<(&'static str, &'static str)> {
    let (system, processor) = match (env::consts::OS, env::consts::ARCH) {
        ("macos", "aarch64") => ("macos", "arm64"),
        other => other,
    };
    let is_suited = |name: &str| name.contains(system) && name.contains(processor);
    WHEELS.lines().filter_map(|line| line.split_once("  ")).find(|it| is_suited(it.1)).context(
        "Microsoft has no ONNX Runtime for this processor; set [scanner] runtime to your own build",
    )
}

/// Asks the package index where the pinned wheel is.
fn pinned_url(client: &mut Client) -> Result<String> {
    let index = recado_http::variable("PIP_INDEX_URL");
    let page = format!("{}/onnxruntime/", index.as_deref().unwrap_or(INDEX).trim_end_matches('/'));
    let page = Url::parse(&page).context("PIP_INDEX_URL is not a URL")?;
    let (name, displayed) = (pinned()?.1, without_credentials(page.as_str()));
    let alternative = format!("or fetch {name} yourself, and give it with --from");
    let read = client.get(page).and_then(|(url, it)| Ok((url, it.into_body().read_to_string()?)));
    let (page, html) = read.map_err(|error| {
        anyhow!("cannot read {displayed} ({error:#}); set PIP_INDEX_URL to a mirror, {alternative}")
    })?;
    find_link(name, &page, &html).map(String::from).with_context(|| {
        format!("{displayed} lacks the wheel; set PIP_INDEX_URL to another index, {alternative}")
    })
}

/// Finds the link to the file `name` in the `html` that came from `page`. Only HTTP and HTTPS links
/// count, so that a page cannot name a local file.
fn find_link(name: &str, page: &Url, html: &str) -> Option<Url> {
    let find = |pattern: &str| {
        let found = Regex::new(pattern).ok()?.captures(html)?;
        Some(found[1].replace("&amp;", "&"))
    };
    let base = page.join(&find(r#"<base\s[^>]*href=["']([^"']*)"#).unwrap_or_default()).ok()?;
    let link = find(&format!(r#"href=["']([^"'#]*{}[^"'#]*)"#, regex::escape(name)))?;
    base.join(&link).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Returns the wheel's path. A URL is downloaded into `folder` first.
fn fetch(client: &mut Client, source: &str, folder: &Path, progress: Progress) -> Result<PathBuf> {
    if !["http://", "https://"].iter().any(|scheme| source.starts_with(scheme)) {
        return Ok(source.strip_prefix("file://").unwrap_or(source).into());
    }
    let path = folder.join("wheel");
    let url = Url::parse(source).context("the wheel's address is not a URL")?;
    client
        .get(url)
        .with_context(|| format!("cannot fetch {}", without_credentials(source)))
        .and_then(|(_, response)| download::save(response, &path, "ONNX Runtime", progress))
        .map_err(|error| anyhow!("{error:#}; nothing was installed, so try again"))?;
    Ok(path)
}

fn verify(archive: &Path, expected: &str, source: &str) -> Result<()> {
    let (mut hasher, source) = (Sha256::new(), without_credentials(source));
    File::open(archive)
        .and_then(|mut file| io::copy(&mut file, &mut hasher))
        .with_context(|| format!("cannot read {source}"))?;
    let actual = format!("{:x}", hasher.finalize());
    ensure!(
        actual.eq_ignore_ascii_case(expected.trim()),
        "{source} has the SHA-256 {actual}, not {expected}, so nothing was installed; \
         use {}, or give another wheel's checksum with --sha256",
        pinned().map_or("the pinned wheel", |it| it.1),
    );
    Ok(())
}

fn unpack(archive: &Path, to: &Path) -> Result<()> {
    let mut archive = ZipArchive::new(File::open(archive)?)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = entry.name_raw().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if runtime::is_library(&String::from_utf8_lossy(name)) && entry.is_file() {
            return Ok(download::write(entry, to)?);
        }
    }
    Err(anyhow!("it has no {LIBRARY}; give a wheel of onnxruntime for this system"))
}

#[cfg(test)]
mod tests {
    use super::find_link;

    #[test]
    fn a_mirrors_links_may_be_relative() {
        let page = "http://a.example/simple/onnxruntime/".parse().unwrap();
        let find = |html: &str| find_link("x.whl", &page, html).map(String::from);
        for (link, address) in [
            ("https://b.example/x.whl", "https://b.example/x.whl"),
            ("//b.example/x.whl", "http://b.example/x.whl"),
            ("/files/x.whl", "http://a.example/files/x.whl"),
            ("../../files/x.whl", "http://a.example/files/x.whl"),
            ("../../../x.whl", "http://a.example/x.whl"),
            ("./x.whl", "http://a.example/simple/onnxruntime/x.whl"),
        ] {
            assert_eq!(find(&format!("<a href='{link}#sha256=0'>")).unwrap(), address);
        }
        let based = find("<base href='/files/'><a href='x.whl?a=1&amp;b=2'>");
        assert_eq!(based.unwrap(), "http://a.example/files/x.whl?a=1&b=2");
        assert_eq!(find("<a href='file:///x.whl'>"), None);
    }
}
