//! The command line itself, under each of the program's names.

use zonewright_testkit::{Program, Scratch};

use crate::rig::{assert_mentions, zonewright};
use crate::transcript;

fn named(folder: &Scratch, name: &str) -> Program {
    let link = folder.path().join(name);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_zonewright-under-test"), &link).unwrap();
    Program::new(link)
}

#[tokio::test]
async fn kubectl_runs_and_completes_the_plugin() {
    let folder = Scratch::new();
    named(&folder, "kubectl-zonewright");
    let kubectl = Program::new(zonewright_testkit::tool("kubectl")).env("PATH", folder.path());
    let help = kubectl
        .args(["zonewright", "-n", "status", "explain", "--help"])
        .run()
        .await
        .success();
    assert_mentions(&help, &["Usage: kubectl zonewright explain", "Examples:"]);
    let completer = named(&folder, "kubectl_complete-zonewright");
    assert_eq!(
        completer.args(["status", "--wa"]).run().await.success(),
        "--watch\n:4\n"
    );
    assert_mentions(
        &zonewright()
            .args(["completions", "bash"])
            .run()
            .await
            .success(),
        &["--release-finalizers"],
    );
}

#[tokio::test]
async fn a_usage_error_never_reads_as_a_plan_with_changes() {
    assert_mentions(
        &transcript(&zonewright().args(["plan", "--flie", "x"]).run().await),
        &["--flie", "exit 1"],
    );
}

#[tokio::test]
async fn the_context_is_honoured() {
    let folder = Scratch::new();
    let kubeconfig = folder.write("config", "{apiVersion: v1, kind: Config, contexts: []}");
    let status = zonewright()
        .args(["status", "--context", "staging"])
        .path_flag("--kubeconfig", kubeconfig);
    assert_mentions(
        &transcript(&status.run().await),
        &["cannot use the context \"staging\"", "exit 1"],
    );
}
