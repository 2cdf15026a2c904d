//! Has the linker put the code that runs most side by side.
//!
//! Linux maps a program in 64 KiB at a time. A tenth of ours runs in any one mode, but scattered it would make two
//! thirds resident. `hot-code.txt` lists the beginnings of its symbols; a stale line costs memory and nothing else.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    let variable = |name| env::var(name).unwrap_or_default();
    // Only GNU ld and LLD can add to their built-in script.
    let has_default_linker =
        variable("RUSTC_LINKER").is_empty() && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") == "release" && variable("CARGO_CFG_TARGET_OS") == "linux" && has_default_linker {
        let list = fs::read_to_string("hot-code.txt")?;
        let groups = list.split("\n\n").map(|group| {
            let symbols = group.lines().filter(|line| !line.starts_with('#'));
            format!("*({})\n", symbols.map(|start| format!(".text.{start}* ")).collect::<String>())
        });
        let script = Path::new(&variable("OUT_DIR")).join("hot-code.ld");
        let groups: String = groups.collect();
        fs::write(&script, format!("SECTIONS {{ .text.hot : {{\n{groups}}} }} INSERT BEFORE .text;\n"))?;
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}
