//! Which files there are, and whether they have changed.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::MAX_ENTRIES;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Changes whenever a file is written, or another takes its place, as when a ConfigMap's link is
/// swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion {
    file: (u64, u64),
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl FileVersion {
    fn of(metadata: &Metadata) -> Self {
        Self {
            file: identity(metadata),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Whether the file system counts whole seconds, so that a second write soon after may not
    /// show.
    pub fn is_coarse(&self) -> bool {
        self.changed.1 == 0
    }
}

/// The device and inode at each folder's path.
pub type Folders = BTreeMap<PathBuf, (u64, u64)>;

const SWAPPED: &str = "an empty folder has taken its place, as when a volume is unmounted; to \
                       withdraw what it held, delete it or put a file in it";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Scan {
    pub folders: Folders,
    pub files: BTreeMap<PathBuf, FileVersion>,
    /// Paths that could not be looked at, and why. Nothing is known about what lies below them.
    pub unknown: BTreeMap<PathBuf, String>,
}

impl Scan {
    /// `homes` are the folders that have had manifests so far.
    pub fn of(roots: &[PathBuf], homes: &Folders) -> Self {
        let mut scan = Self::default();
        let mut seen = HashSet::new();
        for root in roots {
            scan.walk(root, homes, &mut seen);
        }
        scan
    }

    /// Whether the file is certainly gone.
    pub fn lacks(&self, path: &Path) -> bool {
        !self.files.contains_key(path)
            && !path
                .ancestors()
                .any(|above| self.unknown.contains_key(above))
    }

    /// Notes a folder, and returns what is in it.
    fn enter(&mut self, path: PathBuf, found: &Metadata, homes: &Folders) -> Vec<PathBuf> {
        let is_swapped = homes
            .get(&path)
            .is_some_and(|home| *home != identity(found));
        let problem = match visible_entries(&path) {
            Ok(inside) if inside.is_empty() && is_swapped => SWAPPED.into(),
            Ok(inside) => {
                self.folders.insert(path, identity(found));
                return inside;
            }
            Err(error) => error.to_string(),
        };
        self.unknown.insert(path, problem);
        Vec::new()
    }

    fn walk(&mut self, root: &Path, homes: &Folders, seen: &mut HashSet<(u64, u64)>) {
        let mut waiting = vec![root.to_owned()];
        let mut entries = 0;
        while let Some(path) = waiting.pop() {
            let is_wanted = path == root || is_manifest(&path);
            match fs::metadata(&path) {
                Ok(found) if is_wanted || found.is_dir() => {
                    // Links may lead in circles, or to one file twice.
                    let is_new = seen.insert(identity(&found));
                    if is_new && found.is_dir() {
                        let inside = self.enter(path, &found, homes);
                        entries += inside.len();
                        waiting.extend(inside);
                    } else if is_new && found.is_file() {
                        self.files.insert(path, FileVersion::of(&found));
                    }
                }
                // Such as a link whose target has gone, or a network mount that has gone stale.
                Err(error) if is_wanted || homes.contains_key(&path) => {
                    self.unknown.insert(path, error.to_string());
                }
                _ => {}
            }
            if entries > MAX_ENTRIES {
                let problem = format!(
                    "it holds more than the limit of {MAX_ENTRIES} files; name a smaller folder"
                );
                self.unknown.insert(root.to_owned(), problem);
                return;
            }
        }
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// In reverse order. Hidden entries are editors' locks, `.git`, and the versions behind a mounted
/// ConfigMap.
fn visible_entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)?.take(MAX_ENTRIES + 1) {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort_unstable_by(|a, b| b.cmp(a));
    Ok(paths)
}

/// Editors' backups, such as `a.yaml~`, `#a.yaml#` and `a.yaml.tmp`, have other endings.
fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        EXTENSIONS
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}
