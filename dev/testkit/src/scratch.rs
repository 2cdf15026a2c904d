use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

/// A shell that runs a command if this process dies first. It waits for the end of a pipe that only
/// we hold open.
pub(crate) struct LastWill(Child);

impl LastWill {
    /// `script` sees `argument` as `$1`.
    pub(crate) fn new(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("read -r _; {script}"), "sh"])
            .arg(argument);
        // Its own group, so that Ctrl-C does not end it along with the tests.
        shell
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(shell.spawn().expect("sh starts"))
    }
}

impl Drop for LastWill {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

static ROOT: LazyLock<(PathBuf, LastWill)> = LazyLock::new(|| {
    let mut builder = tempfile::Builder::new();
    builder.prefix("zonewright-");
    let root = builder
        .tempdir_in("/dev/shm")
        .or_else(|_| builder.tempdir())
        .expect("a temporary folder")
        .keep();
    // The pause lets the servers die before their files go.
    let will = LastWill::new(r#"sleep 1; rm -rf "$1""#, &root);
    (root, will)
});

/// A temporary folder, in memory where the system has `/dev/shm`.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(
            tempfile::Builder::new()
                .prefix("t")
                .tempdir_in(&ROOT.0)
                .expect("a scratch folder"),
        )
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, and the folders above it. Returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let file = self.path().join(name);
        fs::create_dir_all(file.parent().unwrap_or(self.path()))
            .and_then(|()| fs::write(&file, contents))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", file.display()));
        file
    }

    /// A file's text, or nothing if it does not exist yet.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path().join(name)).unwrap_or_default()).into_owned()
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}
