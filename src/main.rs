//! The `cosmo-eval` command, which is also the helper that runs providers.

fn main() -> std::process::ExitCode {
    cosmo_eval::helper_main();
    cosmo_eval::cli::main()
}
