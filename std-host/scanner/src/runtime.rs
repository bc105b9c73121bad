//! Finds ONNX Runtime, and loads it with its telemetry off.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use ort::environment::Environment;
use ort::logging::LogLevel;
use parking_lot::Mutex;
use recado_config::Runtime;
use recado_ipc::home::Home;
use recado_sys::process::own_program;

/// The library's file name, without a version number.
pub const LIBRARY: &str =
    if cfg!(target_os = "macos") { "libonnxruntime.dylib" } else { "libonnxruntime.so" };
/// Lists the folders to search in place of the system's, like `PATH`. An empty value switches the
/// search off.
const SEARCH_VARIABLE: &str = "RECADO_RUNTIME_PATH";
/// Microsoft's builds read this variable as they load, before any API call could switch telemetry
/// off.
const TELEMETRY_VARIABLE: &str = "ORT_DISABLE_TELEMETRY";

/// A process can load one runtime, once.
static LOADED: Mutex<Option<LoadedRuntime>> = Mutex::new(None);

/// A file that should be the runtime.
pub struct Library {
    pub path: PathBuf,
    /// What the operator should do if it does not load. `None` for a library that was merely found
    /// on the system.
    pub advice: Option<&'static str>,
}

pub enum SearchResult {
    Off,
    Nothing,
    /// In order of preference.
    Libraries(Vec<Library>),
}

#[derive(Clone)]
pub struct LoadedRuntime {
    pub path: PathBuf,
    pub environment: Environment,
}

/// Re-executes this program with the runtime's telemetry off, unless it is off already.
///
/// Setting the variable in place would be `unsafe`. Call this before reading any input.
pub fn forbid_telemetry() -> Result<()> {
    if env::var_os(TELEMETRY_VARIABLE).is_some_and(|value| value == "1") {
        return Ok(());
    }
    let reexec = own_program().and_then(|program| {
        let mut arguments = env::args_os();
        let mut command = Command::new(program);
        command.arg0(arguments.next().unwrap_or_default()).args(arguments);
        Err(command.env(TELEMETRY_VARIABLE, "1").exec())
    });
    reexec.with_context(|| {
        format!("cannot re-execute this program; set {TELEMETRY_VARIABLE}=1, and try again")
    })
}

/// Where `recado scanner install` puts the library.
pub fn installed(home: &Home) -> PathBuf {
    home.scanner().join(LIBRARY)
}

/// Looks for the library without loading it.
pub fn find(home: &Home, setting: &Runtime) -> Result<SearchResult> {
    let only = |path, advice| SearchResult::Libraries(vec![Library { path, advice: Some(advice) }]);
    Ok(match setting {
        Runtime::Off => SearchResult::Off,
        Runtime::At(path) => {
            let (path, advice) = (home.path().join(path), "correct or remove [scanner] runtime");
            let missing = || format!("there is no ONNX Runtime at {}; {advice}", path.display());
            only(library_at(&path).with_context(missing)?, advice)
        }
        Runtime::Search if installed(home).exists() => {
            only(installed(home), "run `recado scanner install` again")
        }
        Runtime::Search => {
            let paths = search_paths().into_iter().filter_map(|path| library_at(&path));
            let libraries: Vec<_> = paths.map(|path| Library { path, advice: None }).collect();
            if libraries.is_empty() {
                SearchResult::Nothing
            } else {
                SearchResult::Libraries(libraries)
            }
        }
    })
}

/// Whether the system is searched at all.
pub fn is_searched() -> bool {
    !search_paths().is_empty()
}

fn search_paths() -> Vec<PathBuf> {
    let listed = |name| env::var_os(name).map(|list| env::split_paths(&list).collect::<Vec<_>>());
    let mut paths = listed(SEARCH_VARIABLE).unwrap_or_else(|| {
        let named = ["ORT_DYLIB_PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(listed).flatten();
        let conda = env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("lib"));
        let debian = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
        let usual = [
            "/opt/homebrew/lib",
            "/usr/local/lib",
            "/usr/local/lib64",
            &debian,
            "/usr/lib64",
            "/usr/lib",
        ];
        packaged().into_iter().chain(named).chain(conda).chain(usual.map(PathBuf::from)).collect()
    });
    // A relative path would load code from whichever folder the command was run in.
    paths.retain(|path| path.is_absolute());
    paths
}

/// Where a package has the library: in `lib/recado`, beside the `bin` that holds this program.
fn packaged() -> Option<PathBuf> {
    Some(own_program().ok()?.parent()?.with_file_name("lib").join("recado"))
}

/// Whether a file name is the library's, with or without a version number.
pub fn is_library(name: &str) -> bool {
    name.starts_with("libonnxruntime.") && name.contains(env::consts::DLL_SUFFIX)
}

/// Returns `path` if it is a file, or else the library in that folder.
fn library_at(path: &Path) -> Option<PathBuf> {
    if path.is_file() {
        return Some(path.to_owned());
    }
    let entries = fs::read_dir(path).ok()?.flatten();
    let named = entries.filter(|it| is_library(&it.file_name().to_string_lossy()));
    named.map(|entry| entry.path()).filter(|path| path.is_file()).min()
}

/// Returns the runtime that is already loaded, or else the first of `libraries` that loads.
pub fn load_first(libraries: &[Library]) -> Result<LoadedRuntime> {
    let mut loaded = LOADED.lock();
    if let Some(loaded) = &*loaded {
        return Ok(loaded.clone());
    }
    let mut first_error = None;
    for Library { path, advice } in libraries {
        match load(path) {
            Ok(environment) => {
                return Ok(loaded
                    .insert(LoadedRuntime { path: path.clone(), environment })
                    .clone());
            }
            Err(error) => {
                let advice = advice.map(|advice| format!("; {advice}")).unwrap_or_default();
                first_error.get_or_insert(anyhow!("ONNX Runtime does not load ({error}){advice}"));
            }
        }
    }
    Err(first_error.unwrap_or_else(|| anyhow!(super::NOT_FOUND)))
}

fn load(path: &Path) -> Result<Environment> {
    let builder = ort::init_from(path).map_err(|error| match &error {
        // `ort` does not print the dynamic loader's own message, which is the error's source.
        ort::LoadDynamicError::Dlopen { error: cause, .. } => {
            std::error::Error::source(cause).map_or(anyhow!("{error}"), |it| anyhow!("{it}"))
        }
        _ => anyhow!("{error}"),
    })?;
    let environment = builder.with_name("recado").with_telemetry(false).build()?;
    // The runtime's errors are returned as results, so it need not log them too.
    environment.set_log_level(LogLevel::Fatal);
    Ok(environment)
}

/// Records that the loaded library has been moved to `path`.
pub fn record_move(path: &Path) {
    if let Some(loaded) = &mut *LOADED.lock() {
        path.clone_into(&mut loaded.path);
    }
}
