//! Saves a machine's `reach` in the operator's file, and changes nothing else there.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::document::unknown_name;
use super::settings::Settings;
use super::{source, user};
use crate::editor::{Document, Operation, disk};

/// Serializes edits, so that one cannot overwrite another.
static EDITING: Mutex<()> = Mutex::new(());

/// Saves a machine's reach, or unsets it if `reach` is `None`. Returns both with the names as they
/// are configured. An invalid file is refused and left unchanged.
pub fn save_reach(
    file: &Path,
    machine: &str,
    reach: Option<&[String]>,
) -> Result<(String, Option<Vec<String>>)> {
    let _guard = EDITING.lock();
    let path = file.display();
    let bytes = source::read(file).with_context(|| format!("{path} cannot be read"))?;
    let bytes = bytes.unwrap_or_default();
    let before = user::parse(&bytes).with_context(|| format!("fix {path} first"))?;
    let text = String::from_utf8(bytes).ok();
    let text = text.with_context(|| format!("save {path} as UTF-8 first"))?;

    let machine = configured_name(&before, machine)?;
    let reach =
        reach.map(|names| names.iter().map(|name| configured_name(&before, name)).collect());
    let reach: Option<Vec<_>> = reach.transpose()?;
    let mut wanted = before.clone();
    wanted.machines.entry(machine.clone()).or_default().reach.clone_from(&reach);
    if wanted != before {
        ensure!(!disk::is_read_only(file), "{path} is read-only");
        let edited = edit(file, &text, &machine, reach.as_ref().map(|names| json!(names)))?;
        let is_exact = user::parse(edited.as_bytes()).is_ok_and(|after| after == wanted);
        ensure!(is_exact, "cannot change `reach` alone in {path}; edit it by hand");
        disk::write(file, Some(&edited))?;
    }
    Ok((machine, reach))
}

fn configured_name(settings: &Settings, name: &str) -> Result<String> {
    let names: Vec<_> = settings.machines.keys().map(String::as_str).collect();
    let known = names.iter().find(|it| it.eq_ignore_ascii_case(name.trim()));
    known.map(|it| it.to_string()).with_context(|| unknown_name("machine", name, &names))
}

fn edit(file: &Path, text: &str, machine: &str, reach: Option<Value>) -> Result<String> {
    if let Some(span) = span_on_own_lines(text, machine) {
        return Ok(rewrite(text, span, reach));
    }
    let keys = ["machines", machine, "reach"].map(String::from);
    let mut document = Document::parse(file, Some(text))?;
    let Some(mut value) = reach else {
        document.edit(&keys, Operation::Remove)?;
        return Ok(document.text());
    };
    // `local` need not have a table, so the parent tables may have to be created.
    let tables = keys[..2].iter().scan(document.value(), |table, key| {
        *table = table.get(key)?;
        Some(())
    });
    let (present, missing) = keys.split_at(tables.count() + 1);
    for key in missing.iter().rev() {
        value = json!({ key: value });
    }
    document.edit(present, Operation::Set(&value))?;
    Ok(document.text())
}

/// Returns the byte range of the value of `reach`, unless it is unset or in an inline table.
fn span_on_own_lines(text: &str, machine: &str) -> Option<Range<usize>> {
    let document = toml_edit::Document::parse(text).ok()?;
    document.get("machines")?.as_table()?.get(machine)?.as_table()?.get("reach")?.span()
}

/// Replaces or removes a value. If that would lose a comment, the old lines are commented out.
fn rewrite(text: &str, value: Range<usize>, new: Option<Value>) -> String {
    let start = text[..value.start].rfind(['\n', '\u{feff}']);
    let start = start.map_or(0, |at| text.ceil_char_boundary(at + 1));
    let end = text[value.end..].find('\n').map_or(text.len(), |at| value.end + at + 1);
    let (key, rest) = (&text[start..value.start], &text[value.end..end]);
    let lost = if new.is_some() { value } else { start..end };

    let mut edited = text[..start].to_owned();
    if text[lost].contains('#') {
        edited.extend(text[start..end].split_inclusive('\n').flat_map(|line| ["# ", line]));
        if new.is_some() && !edited.ends_with('\n') {
            edited.push('\n');
        }
    }
    if let Some(new) = new {
        // Machine names contain no commas, so only the separators are changed.
        edited.extend([key, &new.to_string().replace(',', ", "), rest]);
    }
    edited + &text[end..]
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    const LAB: &str = "[machines.lab]  # the big one\nlisten = 'unix:/run/lab'\n";

    /// Returns the file's text after an edit, or the error. An error must leave the file unchanged.
    fn saved(text: &str, machine: &str, reach: Option<&[&str]>) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config.toml");
        fs::write(&file, text).unwrap();
        let reach: Option<Vec<_>> = reach.map(|it| it.iter().map(|&it| it.into()).collect());
        let outcome = save_reach(&file, machine, reach.as_deref());
        let after = fs::read_to_string(&file).unwrap();
        assert!(outcome.is_ok() || after == text);
        outcome.map(|_| after).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn only_the_value_changes() {
        let file = |line: &str| format!("\u{feff}# mine\n{LAB}# why\n{line}").replace('\n', "\r\n");
        let both = Some(&["LOCAL", "lab"][..]);
        let cases = [
            ("reach  = []  # for now\n", both, "reach  = [\"local\", \"lab\"]  # for now\n"),
            ("reach = []\n", None, ""),
            ("reach = []  # for now\n", None, "# reach = []  # for now\n"),
            ("reach = ['lab' # few\n]\n", Some(&[]), "# reach = ['lab' # few\n# ]\nreach = []\n"),
        ];
        for (before, reach, after) in cases {
            assert_eq!(saved(&file(before), "Lab", reach), Ok(file(after)));
        }
    }

    #[test]
    fn a_key_or_a_table_is_added_where_there_is_none() {
        assert_eq!(saved(LAB, "lab", Some(&[])), Ok(format!("{LAB}reach = []\n")));
        let local = format!("{LAB}\n[machines.local]\nreach = [\"lab\"]\n");
        assert_eq!(saved(LAB, "local", Some(&["lab"])), Ok(local));
        assert_eq!(saved(LAB, "local", None).unwrap(), LAB);

        let inline = "machines = { lab = { listen = 'unix:/run/lab', reach = [] } } # all\n";
        for (machine, reach) in [("lab", None), ("local", Some(&[][..]))] {
            assert!(saved(inline, machine, reach).unwrap().ends_with("# all\n"));
        }
    }

    #[test]
    fn an_invalid_file_or_an_unknown_machine_is_refused() {
        let refusal = |text, machine, reach| saved(text, machine, Some(&[reach])).unwrap_err();
        assert!(refusal("keep = \n", "local", "local").contains("line 1"));
        assert!(refusal(LAB, "labs", "local").contains("labs"));
        assert!(refusal(LAB, "lab", "moon").contains("moon"));
    }

    #[test]
    fn a_missing_file_is_created_and_a_symlink_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link] = ["mine.toml", "config.toml"].map(|name| folder.path().join(name));
        save_reach(&file, "local", Some(&[])).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "[machines.local]\nreach = []\n");

        symlink(&file, &link).unwrap();
        save_reach(&link, "local", None).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&file).unwrap(), "[machines.local]\n");
    }
}
