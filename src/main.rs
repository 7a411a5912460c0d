fn main() -> std::process::ExitCode {
    cufix::main()
}
