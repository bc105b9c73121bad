//! `recado`: the host, the operator's commands, and the local guest and shim.

fn main() -> std::process::ExitCode {
    recado::cli::main()
}
