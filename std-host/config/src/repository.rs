//! The settings for a repository's worktrees and landings, and how their three scopes combine.
//!
//! A `[projects."PATH"]` table overrides a `.recado.toml`, which overrides the top of `config.toml`.
//! The commands in a `.recado.toml` count only while they are those that the operator has trusted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use recado_api::ProjectCommands;
use recado_core::{LandingMode, Span};
use recado_ipc::requests::{Checks, Project, ProjectFile};
use recado_profile::BRANCH_PREFIX;
use recado_sys::fs::real_path;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::document::{ConfigError, Document};
use super::messages::Messages;
use super::values::{self, CommandLine};

/// How long a landing's checks may take, unless `check_timeout` is set.
const DEFAULT_CHECK_TIMEOUT: Span = Span::minutes(30);

const MAX_PREFIX_BYTES: usize = 64;

/// Declares a table that has the repository's keys besides its own. `#[serde(flatten)]` cannot do
/// this, because it would accept unknown keys and lose their lines.
macro_rules! with_repository_keys {
    (struct $name:ident { $($field:ident: $type:ty,)* }) => {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, deny_unknown_fields, expecting = "a table of settings")]
        pub(crate) struct $name {
            $($field: $type,)*
            worktree_setup: Option<$crate::values::CommandLine>,
            checks: Option<Vec<$crate::repository::Check>>,
            check_timeout: Option<$crate::values::TimeSpan>,
            protected: Vec<String>,
            branch_prefix: Option<$crate::repository::BranchPrefix>,
            landing: Option<$crate::values::Keyword<recado_core::LandingMode>>,
        }

        impl $name {
            fn take_repository_keys(&mut self) -> $crate::repository::RepositoryKeys {
                $crate::repository::RepositoryKeys {
                    commands: recado_api::ProjectCommands {
                        worktree_setup: self.worktree_setup.take().map(|it| it.0),
                        checks: self.checks.take().map(|all| all.into_iter().map(|it| it.0).collect()),
                    },
                    check_timeout: self.check_timeout.take().map(|it| it.0),
                    protected: std::mem::take(&mut self.protected),
                    branch_prefix: self.branch_prefix.take().map(|it| it.0),
                    landing: self.landing.take().map(|it| it.0),
                }
            }
        }
    };
}
pub(crate) use with_repository_keys;

with_repository_keys! {
    struct ProjectTable {}
}

with_repository_keys! {
    struct ProjectDocument {
        messages: Messages,
    }
}

/// One of the `checks`. It cannot be empty, since an empty one would pass everything.
pub(crate) struct Check(pub Vec<String>);

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let words = CommandLine::deserialize(from)
            .ok()
            .map(|it| it.0)
            .filter(|it| it.first().is_some_and(|it| !it.is_empty()));
        words.map(Self).ok_or_else(|| {
            D::Error::custom(r#"each check is a list of its own, as in [["npm", "test"]]"#)
        })
    }
}

/// A `branch_prefix` that git accepts at the start of a branch's name.
pub(crate) struct BranchPrefix(pub String);

impl<'de> Deserialize<'de> for BranchPrefix {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let prefix = String::deserialize(from)?;
        let is_name = |name: &str| {
            name.starts_with(char::is_alphanumeric)
                && name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it))
                && !(name.contains("..") || name.ends_with(".lock"))
        };
        match prefix.len() <= MAX_PREFIX_BYTES && prefix.split_terminator('/').all(is_name) {
            true => Ok(Self(prefix)),
            false => Err(D::Error::custom(format!(
                r#"a branch's name cannot begin with `{prefix}`; use up to {MAX_PREFIX_BYTES} letters, digits, dashes and slashes, as in "agents/""#
            ))),
        }
    }
}

/// The keys of one scope. `None` leaves a key to the other scopes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RepositoryKeys {
    pub commands: ProjectCommands,
    pub check_timeout: Option<Span>,
    pub protected: Vec<String>,
    pub branch_prefix: Option<String>,
    pub landing: Option<LandingMode>,
}

/// Parses a `.recado.toml`.
pub(crate) fn parse_project_file(bytes: &[u8]) -> Result<(Messages, RepositoryKeys), ConfigError> {
    let document = Document::decode(bytes)?;
    let mut file: ProjectDocument = document.read()?;
    let keys = file.take_repository_keys();
    match keys.landing {
        Some(_) => Err(document.error(
            &["landing"],
            "a project cannot set this; put it in config.toml, under [projects.\"PATH\"]",
        )),
        None => Ok((file.messages, keys)),
    }
}

/// The commands in a `.recado.toml`, or a sentence on why it cannot be read. A missing file has none.
pub fn commands_in(file: &ProjectFile) -> Result<ProjectCommands, String> {
    keys_in(file).map(|keys| keys.commands)
}

fn keys_in(ProjectFile { path, contents }: &ProjectFile) -> Result<RepositoryKeys, String> {
    let bytes =
        contents.as_ref().map_err(|cause| format!("{} cannot be read: {cause}", path.display()))?;
    let parsed = bytes.as_deref().map(parse_project_file).transpose();
    Ok(parsed.map_err(|error| format!("{}, {error}", path.display()))?.unwrap_or_default().1)
}

/// The repository keys of `config.toml`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repositories {
    everywhere: RepositoryKeys,
    /// Each `[projects]` table with its folder, outermost first.
    projects: Vec<(PathBuf, RepositoryKeys)>,
}

/// The settings in force for one repository.
#[derive(Clone, Debug)]
pub struct ProjectSettings {
    /// `worktree_setup`, `checks` and `check_timeout`. A command that is not trusted is left out.
    pub checks: Checks,
    /// The patterns that are protected besides the default ones.
    pub protected: Vec<String>,
    /// What the names of new branches begin with.
    pub branch_prefix: String,
    /// Whether an agent's `merge` needs approval.
    pub landing: LandingMode,
    /// The file whose `worktree_setup` would apply if it were trusted.
    pub untrusted_setup: Option<PathBuf>,
    /// The file whose `checks` would apply if they were trusted, or have been taken out of it.
    pub untrusted_checks: Option<PathBuf>,
    /// Why a `.recado.toml` cannot be read. Its checks and protected paths are then unknown.
    pub problem: Option<String>,
}

impl Repositories {
    pub(crate) fn new(
        everywhere: RepositoryKeys,
        tables: BTreeMap<String, ProjectTable>,
        document: &Document<'_>,
    ) -> Result<Self, ConfigError> {
        let mut projects = Vec::new();
        for (name, mut table) in tables {
            let (folder, keys) = (values::path(&name), table.take_repository_keys());
            if folder.is_relative() {
                return Err(document.error(
                    &["projects", &name],
                    "give the repository's absolute path, or one that begins with ~/",
                ));
            }
            // The path may be another machine's, or lead through a link on this one.
            projects.extend([(real_path(&folder), keys.clone()), (folder, keys)]);
        }
        projects.dedup();
        projects.sort_by_key(|(folder, _)| folder.components().count());
        Ok(Self { everywhere, projects })
    }

    /// `worktree_setup`, `checks` and `landing`, for a project that has none of its own.
    pub fn defaults(&self) -> (&[String], &[Vec<String>], LandingMode) {
        let RepositoryKeys { commands, landing, .. } = &self.everywhere;
        (
            commands.worktree_setup.as_deref().unwrap_or_default(),
            commands.checks.as_deref().unwrap_or_default(),
            landing.unwrap_or_default(),
        )
    }

    /// The settings for a project. `trusted` has the commands that the operator last trusted in each
    /// of its files.
    pub fn resolve(
        &self,
        project: &Project,
        trusted: &BTreeMap<PathBuf, ProjectCommands>,
    ) -> ProjectSettings {
        let covers = |folder: &Path| project.folders.iter().any(|it| it.starts_with(folder));
        let tables: Vec<_> = self
            .projects
            .iter()
            .rev()
            .filter(|(folder, _)| covers(folder))
            .map(|(_, keys)| keys)
            .collect();
        let parsed: Vec<_> =
            project.files.iter().rev().map(|file| (&file.path, keys_in(file))).collect();
        let files: Vec<_> =
            parsed.iter().filter_map(|(path, keys)| Some((*path, keys.as_ref().ok()?))).collect();
        let scopes = || {
            tables
                .iter()
                .copied()
                .chain(files.iter().map(|(_, keys)| *keys))
                .chain([&self.everywhere])
        };

        let scoped =
            Scoped { tables: &tables, files: &files, everywhere: &self.everywhere, trusted };
        let setup = scoped.command(|it| it.worktree_setup.as_ref(), false);
        // An agent that can edit the file must not be able to turn the checks off.
        let commands = scoped.command(|it| it.checks.as_ref(), true);
        ProjectSettings {
            untrusted_setup: setup.clone().err(),
            untrusted_checks: commands.clone().err(),
            checks: Checks {
                setup: setup.unwrap_or_default(),
                commands: commands.unwrap_or_default(),
                timeout: scopes()
                    .find_map(|it| it.check_timeout)
                    .unwrap_or(DEFAULT_CHECK_TIMEOUT)
                    .into(),
            },
            protected: scopes().flat_map(|it| it.protected.clone()).collect(),
            branch_prefix: scopes()
                .find_map(|it| it.branch_prefix.clone())
                .unwrap_or(BRANCH_PREFIX.into()),
            landing: scopes().find_map(|it| it.landing).unwrap_or_default(),
            problem: parsed.iter().find_map(|(_, keys)| keys.clone().err()),
        }
    }
}

impl ProjectSettings {
    /// Why a landing's checks cannot run until the operator acts, if they cannot.
    pub fn obstacle(&self) -> Option<String> {
        let setup = self.untrusted_setup.as_ref().filter(|_| !self.checks.commands.is_empty());
        let untrusted = self.untrusted_checks.as_ref().or(setup).map(|file| {
            let folder = file.parent().unwrap_or(file).display();
            format!("the commands in {} are new or have changed; look at them with `recado trust {folder}`", file.display())
        });
        self.problem.clone().or(untrusted)
    }
}

/// The scopes that apply to one project, each list with the most specific first.
struct Scoped<'a> {
    tables: &'a [&'a RepositoryKeys],
    files: &'a [(&'a PathBuf, &'a RepositoryKeys)],
    everywhere: &'a RepositoryKeys,
    trusted: &'a BTreeMap<PathBuf, ProjectCommands>,
}

impl Scoped<'_> {
    /// The value of a key that holds commands, or else the file that has to be trusted first.
    fn command<T: Clone + Default + PartialEq>(
        &self,
        key: fn(&ProjectCommands) -> Option<&T>,
        removal_needs_trust: bool,
    ) -> Result<T, PathBuf> {
        if let Some(own) = self.tables.iter().find_map(|it| key(&it.commands)) {
            return Ok(own.clone());
        }
        for &(path, keys) in self.files {
            match key(&keys.commands) {
                // The same file may have been trusted in another checkout of the repository.
                Some(value) if self.trusted.values().any(|it| key(it) == Some(value)) => {
                    return Ok(value.clone());
                }
                Some(_) => return Err(path.clone()),
                None if removal_needs_trust && self.trusted.get(path).and_then(key).is_some() => {
                    return Err(path.clone());
                }
                None => {}
            }
        }
        Ok(key(&self.everywhere.commands).cloned().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::user;

    const FILE: &str = "/src/api/.recado.toml";

    fn resolve(config: &str, file: Option<&str>, trusted: Option<&str>) -> ProjectSettings {
        let as_file = |text: Option<&str>| ProjectFile {
            path: FILE.into(),
            contents: Ok(text.map(Into::into)),
        };
        let project = Project { folders: vec!["/src/api".into()], files: vec![as_file(file)] };
        let trusted = trusted.map(|text| (FILE.into(), commands_in(&as_file(Some(text))).unwrap()));
        user::parse(config.as_bytes())
            .unwrap()
            .repositories
            .resolve(&project, &trusted.into_iter().collect())
    }

    #[test]
    fn a_projects_table_overrides_its_file_which_overrides_the_top() {
        let config = "checks = [['top']]\nworktree_setup = ['top']\nprotected = ['a']\nbranch_prefix = 'top/'
            [projects.'/src']\nlanding = 'auto'\nbranch_prefix = 'src/'
            [projects.'/src/api/']\nbranch_prefix = ''\nworktree_setup = []
            [projects.'/src/ap']\nchecks = [['other']]";
        let file = "checks = [['file']]\nworktree_setup = ['file']\nprotected = ['b']\ncheck_timeout = '5s'";
        let found = resolve(config, Some(file), Some(file));
        assert_eq!(
            (found.checks.commands, found.checks.setup),
            (vec![vec!["file".to_owned()]], vec![])
        );
        assert_eq!(
            (found.protected, &*found.branch_prefix),
            (vec!["b".to_owned(), "a".into()], "")
        );
        assert_eq!((found.landing, found.checks.timeout.as_secs()), (LandingMode::Auto, 5));
    }

    #[test]
    fn a_files_checks_need_trust_when_they_are_new_changed_or_taken_out() {
        let [old, new] = [Some("checks = [['old']]"), Some("checks = [['new']]")];
        for (file, trusted) in [(new, None), (new, old), (None, old), (Some("checks = []"), None)] {
            let found = resolve("checks = [['top']]", file, trusted);
            assert!(
                found.checks.commands.is_empty()
                    && found.obstacle().unwrap().contains("recado trust /src/api"),
                "{file:?} {trusted:?}"
            );
        }
        assert_eq!(
            resolve("", Some("checks = [['old']]\nprotected = ['more']"), old).obstacle(),
            None
        );
        // Without checks, a landing does not run the setup.
        assert_eq!(resolve("", Some("worktree_setup = ['new']"), None).obstacle(), None);
    }

    #[test]
    fn a_mistake_names_its_line_and_the_fix() {
        for (text, fix) in [
            ("checks = ['npm', 'test']", r#"[["npm", "test"]]"#),
            ("checks = [[]]", "each check"),
            ("branch_prefix = '-x/'", "cannot begin"),
            ("branch_prefix = 'a//b'", "cannot begin"),
            ("landing = 'automatic'", "did you mean `auto`"),
            ("[projects.api]", "absolute path"),
            ("projects.'/a'.check = []", "did you mean `checks`"),
        ] {
            let error = user::parse(format!("\n{text}").as_bytes()).unwrap_err();
            assert!(error.line == Some(2) && error.cause.contains(fix), "{text}: {error}");
        }
        let problem = resolve("", Some("landing = 'auto'"), None).obstacle().unwrap();
        assert!(problem.contains("a project cannot set this"), "{problem}");
    }
}
