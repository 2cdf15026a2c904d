//! Has the linker lay a release build out so that little of it becomes resident.
//!
//! Linux maps a program in 64 KiB at a time. A tenth of ours runs in any one mode, but scattered it would make two
//! thirds resident. Each line of `hot-code.txt` is the start of a symbol, then the starts of the hashes of those of its
//! instances that run. Other compilers or dependencies give other hashes, which costs some memory and nothing else.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    // Only GNU ld and LLD can add to their built-in script.
    let has_default_linker =
        variable("RUSTC_LINKER").is_empty() && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" || !has_default_linker {
        return Ok(());
    }
    let script = Path::new(&variable("OUT_DIR")).join("hot-code.ld");
    fs::write(&script, linker_script(&fs::read_to_string("hot-code.txt")?))?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    if loader_reads_packed_relocations() {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    Ok(())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// The very instances come first, then all others of their names.
fn linker_script(list: &str) -> String {
    let (mut instances, mut namesakes) = (String::new(), String::new());
    for group in list.split("\n\n") {
        let (mut exact, mut loose) = (String::new(), String::new());
        for mut words in group.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(' ')) {
            let start = words.next().unwrap_or_default();
            let hashes: Vec<_> = words.map(|hash| format!("17h{hash}*")).collect();
            exact.extend(hashes.iter().map(|hash| format!(".text.{start}*{hash} .text.unlikely.{start}*{hash} ")));
            exact.extend(hashes.is_empty().then(|| format!(".text.{start}* .text.unlikely.{start}* ")));
            loose += &format!(".text.{start}* ");
        }
        instances += &format!("*({exact})\n");
        namesakes += &format!("*({loose})\n");
    }
    format!("SECTIONS {{ .text.hot : {{\n{instances}{namesakes}}} }} INSERT BEFORE .text;\n")
}

/// glibc does from 2.36 on.
fn loader_reads_packed_relocations() -> bool {
    let minor = || {
        let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
        str::from_utf8(&answer.stdout).ok()?.trim().strip_prefix("glibc 2.")?.parse::<u32>().ok()
    };
    variable("HOST") == variable("TARGET") && minor().is_some_and(|minor| minor >= 36)
}
