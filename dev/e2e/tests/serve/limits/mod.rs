//! Inputs far past each limit in docs/reference/limits.md, given to a binary that has little
//! memory.

mod files;
mod replies;

use zonewright_testkit::{Port, Program};

/// For inputs that are refused without being held in memory.
const LITTLE_MIB: usize = 160;
/// For streams, whose size shows only once the limit's worth has been read.
const STREAM_MIB: usize = 384;

/// The binary, with a limit on its heap and stacks.
fn capped(mebibytes: usize) -> Program {
    let script = format!(r#"ulimit -d {} && exec "$0" "$@""#, mebibytes << 10);
    Program::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_zonewright-under-test")])
}

/// ExternalDNS mode with no objects to read, so that the `cluster` need not answer.
fn external_dns(mebibytes: usize, cluster: &Port) -> Program {
    let program = capped(mebibytes).args([
        "external-dns",
        "--source=empty",
        &format!("--server={}", cluster.url()),
    ]);
    program.http_flag("--metrics-address")
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_cap_is_felt() {
    let log = capped(64)
        .args(["serve", "-f", "/dev/zero"])
        .run()
        .await
        .failure();
    assert!(log.contains("out of memory"), "{log}");
}
