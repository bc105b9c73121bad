//! Builds profiles from the operator's `[agents.NAME]` tables, and checks them.

use std::collections::BTreeMap;

use recado_core::Refusal;
use recado_core::transfer::is_name;

use crate::{BUILT_IN, Profile, Profiles, Template, built_in};

/// The most characters in `about`. Every agent is shown it, for every profile.
const ABOUT_CHARS: usize = 200;

/// Why a table is not a valid profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProfileError {
    /// A key's value is wrong.
    #[error("{0}")]
    Key(String),
    /// The path of an unknown key, and the keys that are valid there.
    #[error("unknown field `{}`, expected one of `{}`", .0.last().map_or("", String::as_str), .1.join("`, `"))]
    Unknown(Vec<String>, Vec<String>),
    /// There is nothing to run.
    #[error("`command` is missing; write one like [\"my-agent\", \"{{prompt}}\"]")]
    NoCommand,
    /// A placeholder for several arguments is used where only one string is allowed.
    #[error("`{{{0}}}` stands for several arguments, so it belongs in `command` or `resume`")]
    Misplaced(&'static str),
    /// `extends` names no profile.
    #[error("`extends` is \"{0}\", and no profile has that name; use one of {1}")]
    UnknownBase(String, String),
    /// A chain of `extends` never ends.
    #[error("`extends` leads round in a circle; have it end at a profile that extends nothing")]
    Cycle,
    /// A table under a built-in name has `extends`.
    #[error("a built-in profile cannot have `extends`; give the variant a name of its own")]
    BuiltInVariant,
    /// `about` is too long.
    #[error("`about` has more than {ABOUT_CHARS} characters; shorten it")]
    LongAbout,
    /// `model` or `effort` is not a valid name.
    #[error("`{0}` must begin with a letter or a digit, and have only those and . _ - : / @ + [ ]")]
    BadModel(&'static str),
    /// `model` or `effort` would not reach the agent.
    #[error("`{0}` would not reach the agent; give it `{0}_args`, and name no {0} in `command`")]
    NotTaken(&'static str),
    /// `mode` is not among `modes`.
    #[error("`mode` is \"{0}\", which is not among this agent's `modes`: {1}")]
    UnknownMode(String, String),
    /// `mode` skips prompts, and `class` does not say so.
    #[error("`mode` is \"{0}\", which skips permission prompts; set `class = \"bypass\"` too")]
    WideMode(String),
}

/// Returns the built-in profiles together with those of these tables. The error has the name of the
/// table that is wrong.
pub fn define_all(
    mut tables: BTreeMap<String, toml::Table>,
) -> Result<Profiles, (String, ProfileError)> {
    let mut profiles = built_in();
    let base_of = |table: &toml::Table| Some(table.get("extends")?.as_str()?.trim().to_owned());
    // A table is read after the one that it extends.
    while let Some(first) = tables.keys().next().cloned() {
        let is_ready = |table| base_of(table).is_none_or(|base| !tables.contains_key(&base));
        let ready = tables.iter().find(|(_, table)| is_ready(table)).map(|(name, _)| name.clone());
        let Some((name, table)) = ready.and_then(|name| tables.remove_entry(&name)) else {
            return Err((first, ProfileError::Cycle));
        };
        let profile = match base_of(&table) {
            Some(base) => Profile::variant(&name, &base, &profiles, table),
            None => Profile::define(&name, table),
        };
        profiles.insert(name.clone(), profile.map_err(|error| (name, error))?);
    }
    Ok(profiles)
}

impl Profile {
    /// Builds the profile for the table `[agents.NAME]`. Under a built-in name, the table changes
    /// only the keys that it gives: tables merge, and any other value replaces.
    pub fn define(name: &str, table: toml::Table) -> Result<Self, ProfileError> {
        Self::based_on(BUILT_IN.get(name), table)
    }

    /// Builds the profile for a table that extends the profile `base`.
    fn variant(
        name: &str,
        base: &str,
        profiles: &Profiles,
        table: toml::Table,
    ) -> Result<Self, ProfileError> {
        if BUILT_IN.contains_key(name) {
            return Err(ProfileError::BuiltInVariant);
        }
        let Some(profile) = profiles.get(base) else {
            let known: Vec<_> = profiles.keys().map(String::as_str).collect();
            return Err(ProfileError::UnknownBase(base.into(), known.join(", ")));
        };
        let variant = Self::based_on(Some(&Self { about: None, ..profile.clone() }), table)?;
        Ok(Self { extends: Some(profile.base_name(base).into()), ..variant })
    }

    /// The name of the profile that this one is a variant of, or else its `own`.
    pub fn base_name<'a>(&'a self, own: &'a str) -> &'a str {
        self.extends.as_deref().unwrap_or(own)
    }

    fn based_on(base: Option<&Self>, table: toml::Table) -> Result<Self, ProfileError> {
        let mut whole = base.map_or_else(toml::Table::new, |profile| {
            toml::Table::try_from(profile).expect("a profile is a table")
        });
        if table.contains_key("attach") {
            // The operator's `attach` is all of `{attach}`, unless they also give `attach_server`.
            whole.remove("attach_server");
        }
        overlay(&mut whole, table.clone());
        let profile: Self = whole.try_into().map_err(|error: toml::de::Error| {
            ProfileError::Key(error.to_string().trim_end().replace('\n', " "))
        })?;
        find_unknown(&table.into(), &serde_json::json!(profile), &mut Vec::new())?;
        profile.check()?;
        Ok(profile)
    }

    /// Checks that the keys are consistent with each other.
    pub fn check(&self) -> Result<(), ProfileError> {
        if self.command.is_empty() {
            return Err(ProfileError::NoCommand);
        }
        let replies = self.hooks.iter().flat_map(|hook| [&hook.reply, &hook.urgent_reply]);
        let replies = replies.chain(self.prompts.iter().map(|it| &it.deny)).flatten();
        let choice =
            self.model_args.iter().chain(&self.effort_args).chain(self.effort_env.values());
        let files = self.env.values().chain(self.plugin_files.values());
        let mut strings = self.attach_arguments().chain(files).chain(replies).chain(choice);
        if let Some(list) = strings.find_map(Template::list) {
            return Err(ProfileError::Misplaced(list.name()));
        }
        if let Some(name) = self.plugin_files.keys().find(|name| !is_name(name.as_bytes())) {
            return Err(ProfileError::Key(format!(
                "`{name}` in `plugin_files` is not a plain file name"
            )));
        }
        if let Some(it) = self.install.iter().find(|it| it.settings.is_some() == it.text.is_some())
        {
            let file = &it.file;
            return Err(ProfileError::Key(format!(
                "`install` of {file} needs either `settings` or `text`"
            )));
        }
        if self.about.as_ref().is_some_and(|about| about.chars().nth(ABOUT_CHARS).is_some()) {
            return Err(ProfileError::LongAbout);
        }
        let defaults = self.default_choice();
        let is_taken = defaults.check_taken(self.takes_model(&[]), self.takes_effort(&[]));
        match defaults.check().and(is_taken) {
            Err(Refusal::BadModel(key)) => return Err(ProfileError::BadModel(key)),
            Err(Refusal::NotTaken(key)) => return Err(ProfileError::NotTaken(key)),
            _ => {}
        }
        let Some(name) = &self.mode else { return Ok(()) };
        match self.mode_named(name) {
            Some(mode) if mode.class > self.class.unwrap_or_default() => {
                Err(ProfileError::WideMode(name.clone()))
            }
            Some(_) => Ok(()),
            None => Err(ProfileError::UnknownMode(name.clone(), self.mode_names().join(", "))),
        }
    }
}

/// Fails on a key that is in `written` but did not survive the round trip to `read`.
fn find_unknown(
    written: &toml::Value,
    read: &serde_json::Value,
    path: &mut Vec<String>,
) -> Result<(), ProfileError> {
    for (key, value) in written.as_table().into_iter().flatten() {
        path.push(key.clone());
        let Some(read) = read.get(key) else {
            let known = read.as_object().into_iter().flat_map(|table| table.keys().cloned());
            return Err(ProfileError::Unknown(path.clone(), known.collect()));
        };
        find_unknown(value, read, path)?;
        path.pop();
    }
    let mut items = written.as_array().into_iter().flatten().enumerate();
    items.try_for_each(|(index, item)| find_unknown(item, &read[index], path))
}

/// Merges `changes` into `base`: tables merge, and any other value replaces.
pub(crate) fn overlay(base: &mut toml::Table, changes: toml::Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(toml::Value::Table(base)), toml::Value::Table(changes)) => overlay(base, changes),
            (_, change) => drop(base.insert(key, change)),
        }
    }
}
