use std::process::ExitCode;

fn main() -> ExitCode {
    rbench::cli_main()
}
