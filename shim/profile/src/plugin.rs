//! The files of an agent's plugin, which Recado keeps in a folder of its own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use recado_ipc::home::{self, Home};

use crate::template::Placeholder;
use crate::{INSTRUCTIONS, Profile, Program};

/// A file of the `plugins` folder, with its name.
macro_rules! script {
    ($name:literal) => {
        ($name, include_str!(concat!("../plugins/", $name)))
    };
}

impl Program {
    fn scripts(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Opencode => {
                &[script!("recado.mjs"), script!("opencode-limit.mjs"), script!("opencode.mjs")]
            }
            Self::Pi => &[script!("recado.mjs"), script!("pi.mjs")],
            Self::Claude | Self::Codex | Self::Copilot | Self::Gemini => &[],
        }
    }
}

impl Profile {
    /// The value of `{plugin}` for the profile `name`. A variant shares its base's folder, so that an
    /// agent which has the plugin installed does not load it twice.
    pub fn plugin_folder(&self, name: &str, home: &Home) -> PathBuf {
        home.plugins().join(self.base_name(name))
    }

    /// Brings the plugin's folder up to date, if the profile has `plugin_files`.
    pub fn write_plugin(&self, name: &str, home: &Home, binary: &Path) -> Result<()> {
        if self.plugin_files.is_empty() {
            return Ok(());
        }
        let (folder, binary) = (self.plugin_folder(name, home), binary.to_string_lossy());
        let value = |placeholder| match placeholder {
            Placeholder::Home => home.path().to_string_lossy().into(),
            Placeholder::Hooks => self.hook_settings(&binary),
            Placeholder::Instructions => INSTRUCTIONS.into(),
            Placeholder::Recado => (*binary).into(),
            _ => "".into(),
        };
        let scripts = self.program().map_or(&[][..], Program::scripts);
        let scripts = scripts.iter().map(|&(name, text)| (name, text.to_owned()));
        let files = self.plugin_files.iter().map(|(name, text)| (&**name, text.fill(value)));
        home::make_folder(&folder)?;
        scripts.chain(files).try_for_each(|(name, text)| {
            let path = folder.join(name);
            home::replace_file_unsynced(&path, text.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))
        })
    }
}
