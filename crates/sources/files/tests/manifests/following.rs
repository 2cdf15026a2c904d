use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tempfile::TempDir;
use zonewright_files::{MAX_FILE_BYTES, Manifests};

use crate::object;

struct Folder {
    root: TempDir,
    manifests: Manifests,
}

impl Folder {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("m")).unwrap();
        Self {
            manifests: Manifests::open(&[root.path().join("m")]).unwrap(),
            root,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("m").join(name)
    }

    fn write(&mut self, name: &str, text: &str) -> String {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self.changes()
    }

    /// `+name` for each object applied, then `-name` for each removed.
    fn changes(&mut self) -> String {
        let changes = self.manifests.refresh().unwrap_or_default();
        let applied = changes
            .applied
            .iter()
            .map(|object| format!("+{}", object.key.name));
        applied
            .chain(
                changes
                    .removed
                    .iter()
                    .map(|object| format!("-{}", object.key.name)),
            )
            .collect()
    }

    fn problems(&self) -> String {
        let all: Vec<_> = self
            .manifests
            .problems()
            .iter()
            .map(ToString::to_string)
            .collect();
        all.join("\n").replace(self.path("").to_str().unwrap(), "")
    }
}

fn pair(first: &str, second: &str) -> String {
    format!("{}---\n{}", object("a", first), object("b", second))
}

#[test]
fn only_what_differs_is_reported() {
    let mut folder = Folder::new();
    assert_eq!(folder.write("deep/x.YML", &pair("one", "two")), "+a+b");
    assert!(folder.manifests.refresh().is_none());
    assert_eq!(
        folder.write("deep/x.YML", &format!("# moved\n{}", pair("one", "six"))),
        "+b"
    );
    fs::rename(folder.path("deep/x.YML"), folder.path("y.yaml")).unwrap();
    assert_eq!(folder.changes(), "");
    assert_eq!(folder.write("y.yaml", &object("b", "six")), "-a");
    for ignored in [
        "y.yaml~",
        ".#y.yaml",
        "#y.yaml#",
        ".y.yaml.swp",
        "y.yaml.tmp",
        ".git/x.yaml",
        "README.md",
    ] {
        assert_eq!(folder.write(ignored, &object("c", "x")), "", "{ignored}");
    }
    symlink(folder.path(""), folder.path("circle")).unwrap();
    fs::remove_file(folder.path("y.yaml")).unwrap();
    assert_eq!(folder.changes(), "-b");
    assert_eq!(folder.problems(), "");
}

#[test]
fn a_broken_emptied_or_half_written_file_keeps_its_objects() {
    let mut folder = Folder::new();
    let good = pair("192.0.2.1", "192.0.2.25");
    folder.write("x.yaml", &good);
    for (bad, expected) in [
        ("", "x.yaml:1: the file is empty"),
        ("# header\n---\n", "x.yaml:1: the file is empty"),
        (
            &good[..good.len() - 2],
            "x.yaml:13: the file stops in the middle of this line",
        ),
        (
            &good[..good.rfind("spec").unwrap()],
            "x.yaml:8: Service default/b has lost its spec",
        ),
        (
            &good[..good.rfind("metadata").unwrap()],
            "x.yaml:8: this object has no metadata.name",
        ),
        (
            &pair("192.0.2.9", "[oops"),
            "x.yaml:13: this is not valid YAML",
        ),
    ] {
        assert_eq!(folder.write("x.yaml", bad), "", "{bad}");
        assert!(
            folder.problems().starts_with(expected),
            "{}",
            folder.problems()
        );
        assert!(
            folder
                .problems()
                .ends_with("(its last good version stays in use)")
        );
    }
    fs::File::create(folder.path("x.yaml"))
        .unwrap()
        .set_len(MAX_FILE_BYTES as u64 + 1)
        .unwrap();
    assert_eq!(folder.changes(), "");
    assert!(folder.problems().contains("over the limit of 128 MiB"));

    assert_eq!(folder.write("x.yaml", &good), "");
    assert_eq!(folder.problems(), "");
    assert_eq!(
        folder.write("x.yaml", object("a", "192.0.2.1").trim_end()),
        "-b"
    );
    assert_eq!(folder.write("x.yaml", "kind: List\nitems: []\n"), "-a");
}

#[test]
fn a_file_that_was_never_good_gives_what_it_can() {
    let mut folder = Folder::new();
    assert_eq!(folder.write("x.yaml", ""), "");
    assert_eq!(folder.write("x.yaml", &pair("[oops", "two")), "+b");
    assert_eq!(folder.write("x.yaml", &pair("one", "[oops")), "+a");
    assert_eq!(folder.write("x.yaml", &object("a", "one")), "-b");
}

#[test]
fn a_path_that_cannot_be_read_is_not_empty() {
    let mut folder = Folder::new();
    folder.write("x.yaml", &object("a", "x"));
    fs::rename(
        folder.root.path().join("m"),
        folder.root.path().join("away"),
    )
    .unwrap();
    assert_eq!(folder.changes(), "");
    assert!(folder.problems().contains("cannot read it"));
    assert!(Manifests::open(&[folder.path("")]).is_err());
    fs::create_dir(folder.path("")).unwrap();
    assert_eq!(folder.changes(), "");
    assert!(folder.problems().contains("as when a volume is unmounted"));
    assert_eq!(folder.write("y.yaml", &object("b", "x")), "+b-a");
    assert_eq!(folder.problems(), "");
}

#[test]
fn a_folder_below_is_gone_only_once_it_is_deleted() {
    let mut folder = Folder::new();
    let volume = folder.root.path().join("volume");
    let away = folder.root.path().join("away");
    fs::create_dir(&volume).unwrap();
    symlink(&volume, folder.path("linked")).unwrap();
    assert_eq!(folder.write("linked/x.yaml", &object("a", "x")), "+a");
    fs::rename(&volume, &away).unwrap();
    assert_eq!(folder.changes(), "");
    assert!(folder.problems().starts_with("linked: cannot read it"));
    fs::create_dir(&volume).unwrap();
    assert_eq!(folder.changes(), "");
    assert!(folder.problems().contains("as when a volume is unmounted"));
    fs::remove_file(folder.path("linked")).unwrap();
    assert_eq!(folder.changes(), "-a");
    assert_eq!(folder.problems(), "");
}

#[test]
fn a_mounted_config_map_is_followed_through_its_links() {
    let mut folder = Folder::new();
    folder.write("..v1/x.yaml", &object("a", "one"));
    folder.write("..v2/x.yaml", &object("a", "two"));
    symlink("..v1", folder.path("..data")).unwrap();
    symlink("..data/x.yaml", folder.path("x.yaml")).unwrap();
    assert_eq!(folder.changes(), "+a");
    symlink("..v2", folder.path("..data_tmp")).unwrap();
    fs::rename(folder.path("..data_tmp"), folder.path("..data")).unwrap();
    assert_eq!(folder.changes(), "+a");
    assert!(folder.manifests.objects()[0].json.contains("two"));
    assert_eq!(folder.problems(), "");
}

#[test]
fn of_two_manifests_for_one_object_the_later_counts() {
    let mut folder = Folder::new();
    folder.write("2.yaml", &object("a", "two"));
    assert_eq!(folder.write("1.yaml", &object("a", "one")), "");
    assert!(
        folder
            .problems()
            .starts_with("1.yaml:1: Service default/a is defined again at 2.yaml:1")
    );
    fs::remove_file(folder.path("2.yaml")).unwrap();
    assert_eq!(folder.changes(), "+a");
    assert_eq!(folder.problems(), "");
}
