fn main() -> std::process::ExitCode {
    muster::agent_main(std::env::args_os().skip(1).collect())
}
