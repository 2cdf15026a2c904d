//! What `import` makes of a cloud's zone, live or exported, plans no change to it.

use serde_json::json;
use zonewright_cloudflare_stand_in as cloudflare;
use zonewright_conformance::{ZoneEditor, record, unlimited};
use zonewright_core::{Change, RecordSet};
use zonewright_provider::Provider;
use zonewright_route53_stand_in as route53;
use zonewright_testkit::Kube;

use crate::run::{Rig, Site, secret_ref};
use crate::{BALANCER, with_zone, zonewright};

async fn assert_plans_nothing(
    kube: &Kube,
    name: &str,
    loopback: &str,
    export: &str,
    left_out: &[&str],
) {
    let tool = |line: &str| {
        let program = zonewright(loopback)
            .args(line.split(' '))
            .args(["-n", name]);
        program.path_flag("--kubeconfig", kube.kubeconfig())
    };
    let live = tool(&format!("import --domain {name}.test --provider {name}"))
        .run()
        .await;
    let named = live
        .stderr
        .lines()
        .filter_map(|line| Some(line.strip_prefix("Left out: ")?.split_once(':')?.0));
    assert_eq!(
        (live.code, named.collect::<Vec<_>>()),
        (Some(2), left_out.to_vec()),
        "{}",
        live.stderr
    );
    for manifests in [
        live.stdout,
        tool(&format!("import - --provider {name}"))
            .stdin(export)
            .run()
            .await
            .success(),
    ] {
        let plan = tool("plan -f -").stdin(&*manifests).run().await.success();
        assert!(
            plan.contains("ownership alone changes for 3 names"),
            "{manifests}{plan}"
        );
    }
}

pub async fn an_import_from_cloudflare_changes_nothing(Rig { kube, .. }: &Rig) {
    let cloud = with_zone::<cloudflare::Cloudflare>("cfold.test").await;
    let zone = cloud.api().zones[0].id.clone();
    cloud.api().zones[0].paid = true;
    for record in [
        json!({"name": "ssh.cfold.test", "type": "A", "content": "192.0.2.1", "ttl": 300, "proxied": false}),
        json!({"name": "shop.cfold.test", "type": "A", "content": "192.0.2.2", "ttl": 1, "proxied": true,
               "comment": "our shop", "tags": ["team:web", "cost:7"]}),
        json!({"name": "note.cfold.test", "type": "TXT", "content": "\"hello\"", "ttl": 300, "comment": "keep"}),
        json!({"name": "list.cfold.test", "type": "A", "content": "192.0.2.3", "ttl": 300, "tags": ["teams:web,db"]}),
        json!({"name": "odd.cfold.test", "type": "A", "content": "192.0.2.4", "ttl": 300}),
        json!({"name": "odd.cfold.test", "type": "A", "content": "192.0.2.5", "ttl": 300, "comment": "spare"}),
    ] {
        cloud.api().add_record(&zone, record);
    }
    let site = Site::tenant(kube, "cfold", json!({"token": cloudflare::TOKEN})).await;
    let spec =
        json!({"apiTokenSecretRef": secret_ref("token"), "url": cloud.url(), "proxied": true});
    site.put("DNSProvider", json!({"cloudflare": spec})).await;
    let export = "$ORIGIN cfold.test.\n\
        note 300 IN TXT \"hello\" ; keep\n\
        ssh 300 IN A 192.0.2.1 ; cf_tags=cf-proxied:false\n\
        shop 1 IN A 192.0.2.2 ; our shop cf_tags=team:web,cost:7,cf-proxied:true\n";
    assert_plans_nothing(
        kube,
        "cfold",
        cloud.url(),
        export,
        &["list.cfold.test A", "odd.cfold.test A"],
    )
    .await;
}

pub async fn an_import_from_route53_changes_nothing(Rig { kube, .. }: &Rig) {
    let cloud = with_zone::<route53::Route53>("awsold.test").await;
    let keys = zonewright_route53::Credentials::Keys {
        access_key_id: route53::ACCESS_KEY.into(),
        secret_access_key: route53::SECRET_KEY.into(),
        session_token: None,
    };
    let mut config = zonewright_route53::Config::new(keys);
    config.endpoint = Some(cloud.url().into());
    config.region = Some("us-east-1".into());
    config.http = unlimited();
    let provider = zonewright_route53::Route53::new(config).unwrap();
    let pointer = record(&format!("lb.awsold.test 60 CNAME {BALANCER}."), &[]);
    let alias = |line: &str, evaluates| RecordSet {
        values: pointer.values.clone(),
        ..record(
            line,
            &[("alias", "true"), ("aws/evaluate-target-health", evaluates)],
        )
    };
    let sets = [
        pointer.clone(),
        alias("awsold.test 300 A -", "false"),
        alias("both.awsold.test 300 A -", "true"),
        alias("both.awsold.test 300 AAAA -", "true"),
        alias("odd.awsold.test 300 A -", "true"),
        alias("odd.awsold.test 300 AAAA -", "false"),
    ];
    let zone = provider.list_zones().await.unwrap().remove(0);
    ZoneEditor::new(&provider, &zone)
        .apply(sets.map(Change::Create))
        .await
        .unwrap();

    let site = Site::tenant(
        kube,
        "awsold",
        json!({"id": route53::ACCESS_KEY, "key": route53::SECRET_KEY}),
    )
    .await;
    let key = json!({"idSecretRef": secret_ref("id"), "keySecretRef": secret_ref("key")});
    site.put(
        "DNSProvider",
        json!({"route53": {"accessKey": key, "url": cloud.url()}}),
    )
    .await;
    let export = format!(
        "$ORIGIN awsold.test.\n\
         lb 60 IN CNAME {BALANCER}.\n\
         @ 86400 AWS ALIAS A {BALANCER}. Z32O12XQLNTSW2 false\n\
         both 86400 AWS ALIAS A {BALANCER}. Z32O12XQLNTSW2 true\n\
         both 86400 AWS ALIAS AAAA {BALANCER}. Z32O12XQLNTSW2 true\n"
    );
    assert_plans_nothing(
        kube,
        "awsold",
        cloud.url(),
        &export,
        &["odd.awsold.test A", "odd.awsold.test AAAA"],
    )
    .await;
}
