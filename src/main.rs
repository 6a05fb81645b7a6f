fn main() -> std::process::ExitCode {
    muster::controller_main()
}
