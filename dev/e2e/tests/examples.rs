//! The manual's examples, its tutorial and its links.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use zonewright_testkit::{Crd, Kube, Port, Program, eventually, tool};

const BINARY: &str = env!("CARGO_BIN_EXE_zonewright-under-test");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// No operator runs here, since the examples name hosts and accounts that are not ours.
#[tokio::test]
async fn every_example_passes_strict_validation() {
    let kube = cluster().await;
    kube.install([Crd::gateway("Gateway"), Crd::gateway("HTTPRoute")]).await;
    let apply = kube.kubectl().args(["apply", "--server-side", "--validate=strict", "-f"]);
    let folder = Path::new(ROOT).join("examples/operator");
    let index = read(&folder.join("README.md"));
    let examples = files(&folder, "yaml");
    assert!(!examples.is_empty());
    for example in examples {
        apply.clone().arg(&example).run().await.success();
        let name = example.strip_prefix(&folder).unwrap().to_string_lossy();
        let is_listed = name.starts_with("tutorial/") || index.contains(&format!("]({name})"));
        assert!(is_listed, "examples/operator/README.md lacks {name}");
    }
}

/// With no kubelet here, a local operator takes the place of the tutorial's pods.
#[tokio::test]
async fn the_tutorial_prints_what_it_shows() {
    let kube = cluster().await;
    let dns = Port::reserve();
    let operator = Program::new(BINARY)
        .args(["run", "--namespace=zonewright"])
        .args([format!("--dns-address={dns}"), format!("--resolver={dns}")])
        .path_flag("--kubeconfig", kube.kubeconfig())
        .http_flag("--http-address")
        .start();
    operator.ready().await;

    let steps = console_steps(&read(&Path::new(ROOT).join("docs/start/tutorial.md")));
    assert!(steps.iter().any(|step| step.command.starts_with("dig ")));
    for Step { command, output } in steps {
        let local = command
            .replace("kubectl -n zonewright exec deploy/zonewright -- zonewright", r#""$ZONEWRIGHT""#)
            .replace("-p 5300", &format!("-p {}", dns.number()));
        let shell = Program::new(tool("sh"))
            .args(["-c", &format!(r#"kubectl() {{ "$KUBECTL" "$@"; }}; {local} 2>&1"#)])
            .env("KUBECTL", tool("kubectl"))
            .env("ZONEWRIGHT", BINARY)
            .env("KUBECONFIG", kube.kubeconfig())
            .current_dir(ROOT);
        // A reader is slower than the operator, and a test is not.
        let prints_it = || async {
            let printed = shell.run().await.stdout;
            if printed == output { Ok(()) } else { Err(printed) }
        };
        eventually(&format!("`{command}` prints {output:?}"), prints_it).await;
    }
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for page in files(Path::new(ROOT), "md") {
        for link in links(&read(&page)) {
            if !resolves(&page, &link) {
                broken.push(format!("{}: {link}", page.strip_prefix(ROOT).unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn the_table_of_contents_lists_every_page() {
    let docs = Path::new(ROOT).join("docs");
    let mut listed = BTreeSet::from([docs.join("README.md")]);
    for (folder, index) in [(docs.clone(), "README.md"), (docs.join("reference"), "providers.md")] {
        listed.extend(links(&read(&folder.join(index))).iter().map(|link| folder.join(link)));
    }
    let mut unlisted = files(&docs, "md");
    unlisted.retain(|page| !listed.contains(page));
    assert!(unlisted.is_empty(), "docs/README.md lacks {unlisted:?}");
}

/// An API server with our CRDs and the operator's namespace.
async fn cluster() -> Kube {
    let kube = Kube::start().await;
    kube.apply(&Program::new(BINARY).arg("crds").run().await.success()).await;
    kube.create_namespace("zonewright").await;
    kube
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The files with this ending below `folder`, without hidden folders and build output.
fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().unwrap().is_dir() {
            if !name.starts_with('.') && name != "target" {
                found.extend(files(&path, ending));
            }
        } else if path.extension().is_some_and(|extension| extension == ending) {
            found.push(path);
        }
    }
    found.sort();
    found
}

struct Step {
    command: String,
    output: String,
}

/// Each `$ command` of a page's `console` blocks, with the lines below it.
fn console_steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in page.split("```").filter_map(|block| block.strip_prefix("console\n")) {
        for line in block.split_inclusive('\n') {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step { command: command.trim_end().to_owned(), output: String::new() }),
                None => steps.last_mut().expect("a block starts with a command").output += line,
            }
        }
    }
    steps
}

/// The lines of a page that are outside its code blocks.
fn prose(page: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut is_code = false;
    for line in page.lines() {
        if line.trim_start().starts_with("```") {
            is_code = !is_code;
        } else if !is_code {
            lines.push(line);
        }
    }
    lines
}

/// The targets of a page's relative links and images.
fn links(page: &str) -> Vec<String> {
    let mut targets = Vec::new();
    for line in prose(page) {
        let outside_code: String = line.split('`').step_by(2).collect();
        for (opening, closing) in [("](", ')'), ("src=\"", '"')] {
            let found = outside_code.split(opening).skip(1).filter_map(|rest| rest.split_once(closing));
            targets.extend(found.map(|(target, _)| target.to_owned()));
        }
    }
    targets.retain(|target| !target.contains(':'));
    targets
}

fn resolves(page: &Path, link: &str) -> bool {
    let (path, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.with_file_name(path) };
    target.exists() && (fragment.is_empty() || anchors(&read(&target)).contains(fragment))
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> BTreeSet<String> {
    let anchor = |heading: &str| {
        let text = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        text.chars().filter(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_')).collect()
    };
    prose(page).into_iter().filter(|line| line.starts_with('#')).map(anchor).collect()
}
