use zonewright_testkit::{Program, Signal, http};

use crate::{QUICKSTART, Serve, program};

#[tokio::test]
async fn it_shows_its_state_over_http_and_in_json_logs() {
    let program = Program::new(env!("CARGO_BIN_EXE_zonewright-under-test")).args([
        "--log-format=json",
        "serve",
        "-f",
        QUICKSTART,
    ]);
    let process = program
        .args(["--dns-address=127.0.0.1:0", "--http-address=:0"])
        .start();
    let line: serde_json::Value =
        serde_json::from_str(&process.wait_for_log("serving HTTP").await).unwrap();
    let (_, port) = line["address"].as_str().unwrap().rsplit_once(':').unwrap();
    for (path, content) in [
        ("/healthz", "OK"),
        ("/readyz", "OK"),
        ("/metrics", "zonewright_names{reason=\"Programmed\"} 9"),
        ("/", "HTTPRoute shop/api"),
    ] {
        let (status, body) = http::get(&format!("http://127.0.0.1:{port}{path}")).await;
        assert!(
            status == 200 && body.contains(content),
            "{path}: {status} {body}"
        );
    }
    process.signal(Signal::INT);
    let finished = process.wait().await;
    assert!(finished.succeeded());
    assert!(
        finished
            .stderr
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
    );
}

#[tokio::test]
async fn it_counts_replies_and_stops_on_sigterm() {
    let serve = Serve::of(QUICKSTART).await;
    assert_eq!(serve.code("absent.example.com").await, "NXDomain");
    let counted = serve
        .process
        .metric(
            "zonewright_dns_replies_total",
            &["rcode=\"NXDOMAIN\"", "transport=\"udp\""],
        )
        .await;
    assert!(counted >= Some(1.0));

    let second = Program::new(env!("CARGO_BIN_EXE_zonewright-under-test")).args([
        "serve",
        "-f",
        QUICKSTART,
        "--dns-address",
    ]);
    assert!(
        second
            .arg(serve.address.to_string())
            .run()
            .await
            .failure()
            .contains("choose another --dns-address")
    );
    assert!(serve.process.terminate().await.succeeded());
}

#[tokio::test]
async fn input_that_can_never_be_mended_ends_it() {
    assert!(
        program()
            .args(["-f", "absent.yaml"])
            .run()
            .await
            .failure()
            .contains("absent.yaml: cannot read it")
    );
    let piped = program()
        .args(["-f", "-"])
        .stdin("kind: X\nspec: [\n")
        .run()
        .await;
    assert!(piped.failure().contains("stdin:2: this is not valid YAML"));
}
