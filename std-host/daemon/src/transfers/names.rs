//! The names that files are received under.

use std::path::{Component, Path};

use recado_core::limits::{FILE_NAME_BYTES, NAME_BYTES};
use recado_core::transfer::is_name;
use recado_text::excerpt::bounded;

/// The name that each path is received under: its last component, with a number if an earlier path
/// has the same.
pub fn received_names(paths: &[String], folder: Option<&str>) -> Vec<String> {
    let mut names = Vec::new();
    for path in paths {
        let own = last_name(path, folder);
        let (stem, extensions) =
            own.split_at(Path::new(own).file_prefix().map_or(0, |it| it.len()));
        let mut name = own.to_owned();
        for number in 2.. {
            if !names.iter().any(|taken: &String| taken.eq_ignore_ascii_case(&name)) {
                break;
            }
            let tail = format!("-{number}{}", bounded(extensions, FILE_NAME_BYTES / 2));
            name = format!("{}{tail}", bounded(stem, FILE_NAME_BYTES - tail.len()));
        }
        names.push(name);
    }
    names
}

/// A path's last component. `.` and `..` take the name of the folder that they stand for. That name
/// is cut short, because the message's size in a result was estimated from its paths.
fn last_name<'a>(path: &'a str, folder: Option<&'a str>) -> &'a str {
    let mut names = Vec::new();
    let start = folder.filter(|_| !Path::new(path).starts_with("~")).unwrap_or("/");
    for component in Path::new(start).components().chain(Path::new(path).components()) {
        match component {
            Component::Normal(name) => names.push(name.to_str().unwrap_or_default()),
            Component::ParentDir => _ = names.pop(),
            Component::RootDir => names.clear(),
            Component::CurDir | Component::Prefix(_) => {}
        }
    }
    let max_bytes =
        if Path::new(path).file_name().is_some() { FILE_NAME_BYTES } else { NAME_BYTES };
    match names.pop().map(|name| bounded(name, max_bytes)) {
        Some("~") if Path::new(path) == Path::new("~") => "home",
        Some(name) if is_name(name.as_bytes()) => name,
        _ => "files",
    }
}
