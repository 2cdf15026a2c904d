fn main() -> std::process::ExitCode {
    zonewright::main()
}
