//! The objects of many files, kept current.
//!
//! Edits are found by polling, and not with the `notify` crate. Polling also works on network
//! mounts, in containers' shared folders and through a ConfigMap's swapped links, and has no events
//! to lose.

mod file;
mod scan;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::file::{File, read_bounded};
use self::scan::{FileVersion, Folders, Scan};
use crate::{Key, Manifest, Problem};

/// How long files must stay as they are before they are read, so that a save in several steps
/// counts as one.
const QUIET: Duration = Duration::from_millis(25);
/// After this many, files that never rest no longer hold up the others.
const MAX_QUIET_WAITS: usize = 8;
const COARSEST_TIMESTAMP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Manifests {
    roots: Vec<PathBuf>,
    /// Standard input and pipes, which can be read only once.
    streams: Vec<File>,
    files: BTreeMap<PathBuf, Followed>,
    /// The folders that those files are in or below.
    homes: Folders,
    unknown: BTreeMap<PathBuf, String>,
    /// Sorted by key, each key once.
    objects: Vec<Arc<Manifest>>,
    duplicates: Vec<Problem>,
}

#[derive(Default)]
struct Followed {
    file: File,
    version: Option<FileVersion>,
    read_again_at: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct Changes {
    /// New objects, and those whose content differs.
    pub applied: Vec<Arc<Manifest>>,
    pub removed: Vec<Arc<Manifest>>,
}

impl Manifests {
    /// Reads files, folders with all below them, pipes, and `-` for standard input.
    ///
    /// Fails if a path cannot be opened, or if a pipe, which nobody can mend later, has a problem.
    pub fn open(paths: &[PathBuf]) -> Result<Self, Problem> {
        let mut roots = Vec::new();
        let mut streams = Vec::new();
        for path in paths {
            let name = if path == "-" {
                Path::new("stdin")
            } else {
                path
            };
            match read_if_stream(path) {
                Ok(Some(bytes)) => {
                    let mut stream = File::default();
                    stream.update(name, bytes);
                    stream.problems.first().cloned().map_or(Ok(()), Err)?;
                    streams.push(stream);
                }
                Ok(None) => roots.push(path.clone()),
                Err(error) => {
                    return Err(Problem::new(
                        &name.into(),
                        0,
                        format!("cannot read it: {error}"),
                    ));
                }
            }
        }
        let mut manifests = Self {
            roots,
            streams,
            ..Self::default()
        };
        let scan = manifests.scan();
        manifests.load(scan, None);
        Ok(manifests)
    }

    /// Whether there are files whose edits [`Self::refresh`] could find.
    pub fn has_files(&self) -> bool {
        !self.roots.is_empty()
    }

    /// Takes in what was edited since the last call. Nothing if no file was touched.
    pub fn refresh(&mut self) -> Option<Changes> {
        let mut earlier = self.scan();
        if self.is_current(&earlier) {
            return None;
        }
        for waits in 1.. {
            std::thread::sleep(QUIET);
            let scan = self.scan();
            if scan == earlier || waits == MAX_QUIET_WAITS {
                return Some(self.load(scan, Some(&earlier)));
            }
            earlier = scan;
        }
        None
    }

    /// Sorted by key. Of two manifests for one object the later counts, as with `kubectl apply`.
    pub fn objects(&self) -> &[Arc<Manifest>] {
        &self.objects
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Manifest>> {
        find(&self.objects, key)
    }

    /// Everything that is wrong now, in order of position.
    pub fn problems(&self) -> Vec<Problem> {
        let unknown = self.unknown.iter().map(|(path, why)| {
            Problem::new(&path.as_path().into(), 0, format!("cannot read it: {why}"))
        });
        let of_files = self
            .files
            .values()
            .flat_map(|followed| &followed.file.problems);
        let mut problems: Vec<_> = of_files
            .chain(&self.duplicates)
            .cloned()
            .chain(unknown)
            .collect();
        problems.sort();
        problems
    }

    fn scan(&self) -> Scan {
        Scan::of(&self.roots, &self.homes)
    }

    fn is_current(&self, scan: &Scan) -> bool {
        scan.unknown == self.unknown
            && !self.files.keys().any(|path| scan.lacks(path))
            && scan.files.iter().all(|(path, version)| {
                self.files
                    .get(path)
                    .is_some_and(|known| known.is_current(version))
            })
    }

    /// Takes in what `scan` shows, where `earlier` showed the same.
    fn load(&mut self, scan: Scan, earlier: Option<&Scan>) -> Changes {
        let earlier = earlier.unwrap_or(&scan);
        self.files
            .retain(|path, _| !(scan.lacks(path) && earlier.lacks(path)));
        for (path, version) in scan
            .files
            .iter()
            .filter(|(path, version)| earlier.files.get(*path) == Some(version))
        {
            let followed = self.files.entry(path.clone()).or_default();
            if !followed.is_current(version) {
                let is_new = followed.version != Some(*version);
                followed.version = Some(*version);
                followed.read_again_at =
                    (is_new && version.is_coarse()).then(|| Instant::now() + COARSEST_TIMESTAMP);
                followed.file.reload(path);
            }
        }
        let above: BTreeSet<_> = self
            .files
            .keys()
            .flat_map(|path| path.ancestors())
            .collect();
        self.homes.extend(scan.folders);
        self.homes
            .retain(|folder, _| above.contains(folder.as_path()));
        self.unknown = scan.unknown;
        self.merge()
    }

    fn merge(&mut self) -> Changes {
        let mut files: Vec<_> = self.files.iter().collect();
        files.sort_by_key(|(path, _)| self.roots.iter().position(|root| path.starts_with(root)));
        let files = files
            .into_iter()
            .map(|(_, followed)| &followed.file)
            .chain(&self.streams);
        let mut all: Vec<_> = files.flat_map(|file| &file.objects).collect();
        all.sort_by(|a, b| a.key.cmp(&b.key));
        self.duplicates.clear();
        let mut objects = Vec::with_capacity(all.len());
        for (last, others) in all
            .chunk_by(|a, b| a.key == b.key)
            .filter_map(|same| same.split_last())
        {
            self.duplicates
                .extend(
                    others
                        .iter()
                        .filter(|other| other.json != last.json)
                        .map(|other| Problem {
                            position: other.position.clone(),
                            message: format!(
                                "{} is defined again at {}, which is used; remove or rename one",
                                last.key, last.position
                            ),
                        }),
                );
            objects.push(Arc::clone(last));
        }
        let old = std::mem::replace(&mut self.objects, objects);
        let is_unchanged = |new: &Arc<Manifest>| {
            find(&old, &new.key).is_some_and(|old| Arc::ptr_eq(old, new) || old.json == new.json)
        };
        let applied = self
            .objects
            .iter()
            .filter(|new| !is_unchanged(new))
            .cloned()
            .collect();
        Changes {
            applied,
            removed: old
                .into_iter()
                .filter(|old| self.get(&old.key).is_none())
                .collect(),
        }
    }
}

impl Followed {
    fn is_current(&self, version: &FileVersion) -> bool {
        self.version == Some(*version) && self.read_again_at.is_none_or(|at| Instant::now() < at)
    }
}

fn find<'a>(objects: &'a [Arc<Manifest>], key: &Key) -> Option<&'a Arc<Manifest>> {
    objects
        .binary_search_by(|object| object.key.cmp(key))
        .ok()
        .map(|at| &objects[at])
}

fn read_if_stream(path: &Path) -> io::Result<Option<Vec<u8>>> {
    if path == "-" {
        return read_bounded(io::stdin().lock(), 0).map(Some);
    }
    let opened = std::fs::File::open(path)?;
    let kind = opened.metadata()?.file_type();
    if kind.is_dir() || kind.is_file() {
        Ok(None)
    } else {
        read_bounded(opened, 0).map(Some)
    }
}
