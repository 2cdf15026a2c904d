//! `import` without a cluster.

use insta::assert_snapshot;
use zonewright_testkit::{Bind, Scratch};

use crate::rig::{assert_mentions, zonewright};
use crate::transcript;

const ZONE: &str = "$ORIGIN example.com.
$TTL 1h
@ IN SOA ns1 hostmaster ( 1 2h 1h
                          2w 5m )
  IN NS ns1
  IN MX 10 mail
ns1 IN A 192.0.2.53
www 5m IN CNAME @
app 1 IN A 192.0.2.1 ; cf_tags=cf-proxied:true
_dmarc IN TXT \"v=DMARC1; p=none\"
office IN LOC 52 22 23.000 N 4 53 32.000 E -2.00m
";

async fn import(zone: impl Into<Vec<u8>>) -> String {
    transcript(
        &zonewright()
            .args(["import", "-", "--provider", "pdns", "-n", "dns"])
            .stdin(zone)
            .run()
            .await,
    )
}

#[tokio::test]
async fn a_zone_file_becomes_manifests_however_it_was_saved() {
    let manifests = import(ZONE).await;
    assert_snapshot!("import", manifests);
    let saved = format!(
        "\u{feff}{}",
        ZONE.replace('\n', "\r\n")
            .replace("www", "WWW")
            .replace(" IN ", " in ")
    );
    assert_eq!(import(saved).await, manifests);
}

#[tokio::test]
async fn a_mistake_is_named_by_its_line_and_nothing_is_imported() {
    let refused = import(ZONE.replace("192.0.2.53", "192.0.2")).await;
    assert!(
        refused.starts_with("stderr: -:7: ") && refused.ends_with("exit 1"),
        "{refused}"
    );
    assert_mentions(&import("").await, &["exit 1"]);
}

#[tokio::test]
async fn a_zone_is_transferred_with_its_key() {
    let bind = Bind::start(&["example.com"]).await;
    let files = Scratch::new();
    bind.put(&["www.example.com. 60 A 192.0.2.10"]).await;
    let server = bind.dns_address().to_string();
    let key = format!("{}:{}", bind.key().algorithm, bind.key().name);
    let transfer = async |secret: &str| {
        let import = zonewright().args([
            "import",
            "--domain",
            "example.com",
            "--axfr",
            &server,
            "--tsig-key",
            &key,
        ]);
        transcript(
            &import
                .path_flag("--tsig-secret-file", files.write("secret", secret))
                .run()
                .await,
        )
    };
    assert_mentions(
        &transfer(&format!("{}\n", bind.key().secret)).await,
        &["www.example.com", "192.0.2.10", "exit 0"],
    );
    assert_mentions(
        &transfer("d3Jvbmc=").await,
        &["cannot transfer example.com", "exit 1"],
    );
}
