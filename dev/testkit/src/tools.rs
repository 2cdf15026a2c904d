use std::env;
use std::path::PathBuf;

/// The path of an installed program: from `PATH`, the system's `sbin` folders, or the folder that
/// `scripts/setup` fills.
pub fn tool(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .chain(["/usr/sbin", "/usr/local/sbin"].map(PathBuf::from))
        .chain(cache_folder().map(|folder| folder.join("bin")))
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
        .unwrap_or_else(|| {
            panic!("this test needs `{name}`, which is not installed: run scripts/setup")
        })
}

fn cache_folder() -> Option<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    variable("ZONEWRIGHT_TEST_TOOLS").or_else(|| {
        let cache =
            variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?;
        Some(cache.join("zonewright-rig"))
    })
}
