//! Finding ONNX Runtime, and loading it with its telemetry off.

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

/// The library's name, which a version may follow.
pub const LIBRARY: &str = "libonnxruntime.so";
/// Folders to search in place of the system's, written like `PATH`. Empty for none.
const SEARCH_VARIABLE: &str = "RECADO_RUNTIME_PATH";
/// Microsoft's builds read this as they load, before any call can tell them.
const TELEMETRY_VARIABLE: &str = "ORT_DISABLE_TELEMETRY";

/// A process can load one runtime, once.
static LOADED: Mutex<Option<Loaded>> = Mutex::new(None);

/// A file that should be the runtime.
pub struct Library {
    pub path: PathBuf,
    /// What to do if it does not load. None for one that is merely on the system.
    pub remedy: Option<&'static str>,
}

pub enum Found {
    Off,
    Nothing,
    /// The best first.
    Libraries(Vec<Library>),
}

#[derive(Clone)]
pub struct Loaded {
    pub path: PathBuf,
    pub environment: Environment,
}

/// Starts this program over with the runtime's telemetry off, unless it is off already.
///
/// Setting a variable in place would be `unsafe`. Call this before reading any input.
pub fn forbid_telemetry() -> Result<()> {
    if env::var_os(TELEMETRY_VARIABLE).is_some_and(|value| value == "1") {
        return Ok(());
    }
    let again = recado_sys::process::own_program().and_then(|program| {
        let mut arguments = env::args_os();
        let mut command = Command::new(program);
        command.arg0(arguments.next().unwrap_or_default()).args(arguments);
        Err(command.env(TELEMETRY_VARIABLE, "1").exec())
    });
    again.with_context(|| format!("cannot start over; set {TELEMETRY_VARIABLE}=1, and try again"))
}

/// Where `recado scanner install` puts the library.
pub fn installed(home: &Home) -> PathBuf {
    super::own_folder(home).join(LIBRARY)
}

/// Looks for the library, and loads nothing.
pub fn find(home: &Home, setting: &Runtime) -> Result<Found> {
    let only = |path, remedy| Found::Libraries(vec![Library { path, remedy: Some(remedy) }]);
    Ok(match setting {
        Runtime::Off => Found::Off,
        Runtime::At(path) => {
            let (path, remedy) = (home.path().join(path), "correct or remove [scanner] runtime");
            let missing = || format!("there is no ONNX Runtime at {}; {remedy}", path.display());
            only(library_at(&path).with_context(missing)?, remedy)
        }
        Runtime::Search if installed(home).exists() => {
            only(installed(home), "run `recado scanner install` again")
        }
        Runtime::Search => {
            let paths = system_places().into_iter().filter_map(|place| library_at(&place));
            let libraries: Vec<_> = paths.map(|path| Library { path, remedy: None }).collect();
            if libraries.is_empty() { Found::Nothing } else { Found::Libraries(libraries) }
        }
    })
}

/// Whether the system is searched at all.
pub fn is_searched() -> bool {
    !system_places().is_empty()
}

fn system_places() -> Vec<PathBuf> {
    let listed = |name| env::var_os(name).map(|list| env::split_paths(&list).collect::<Vec<_>>());
    let mut places = listed(SEARCH_VARIABLE).unwrap_or_else(|| {
        let named = ["ORT_DYLIB_PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(listed).flatten();
        let conda = env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("lib"));
        let debian = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
        let usual = ["/usr/local/lib", "/usr/local/lib64", &debian, "/usr/lib64", "/usr/lib"];
        named.chain(conda).chain(usual.map(PathBuf::from)).collect()
    });
    // A relative one would run code from whatever folder a command was typed in.
    places.retain(|place| place.is_absolute());
    places
}

/// The file itself, or the library in a folder.
fn library_at(place: &Path) -> Option<PathBuf> {
    if place.is_file() {
        return Some(place.to_owned());
    }
    let entries = fs::read_dir(place).ok()?.flatten();
    let named = entries.filter(|it| it.file_name().to_string_lossy().starts_with(LIBRARY));
    named.map(|entry| entry.path()).filter(|path| path.is_file()).min()
}

/// The runtime that this process has, or else the first of these that loads.
pub fn load_first(libraries: &[Library]) -> Result<Loaded> {
    let mut loaded = LOADED.lock();
    if let Some(loaded) = &*loaded {
        return Ok(loaded.clone());
    }
    let mut first_error = None;
    for Library { path, remedy } in libraries {
        match load(path) {
            Ok(environment) => {
                return Ok(loaded.insert(Loaded { path: path.clone(), environment }).clone());
            }
            Err(error) => {
                let remedy = remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
                first_error.get_or_insert(anyhow!("ONNX Runtime does not load ({error}){remedy}"));
            }
        }
    }
    Err(first_error.unwrap_or_else(|| anyhow!(super::NOT_FOUND)))
}

fn load(path: &Path) -> Result<Environment> {
    let builder = ort::init_from(path).map_err(|error| match &error {
        // The loader's own words are one level further down than `ort` prints.
        ort::LoadDynamicError::Dlopen { error: cause, .. } => {
            std::error::Error::source(cause).map_or(anyhow!("{error}"), |it| anyhow!("{it}"))
        }
        _ => anyhow!("{error}"),
    })?;
    let environment = builder.with_name("recado").with_telemetry(false).build()?;
    // Its errors come back as results, and need not be printed too.
    environment.set_log_level(LogLevel::Fatal);
    Ok(environment)
}

/// Notes that the library which was loaded now lies at `path`.
pub fn moved(path: &Path) {
    if let Some(loaded) = &mut *LOADED.lock() {
        path.clone_into(&mut loaded.path);
    }
}
