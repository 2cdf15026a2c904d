#![allow(clippy::unwrap_used)]

use data_encoding::BASE64;
use serde_json::{Value, json};
use zonewright_conformance::fixtures::{
    ZONE, apply, assert_error, claims, create, delete, marked, name, set, stored_at, update,
};
use zonewright_conformance::{Suite, assert_fails_as};
use zonewright_core::{Change, Rdata, RecordSet, RecordType};
use zonewright_etcd::{Config, Etcd, User};
use zonewright_http::Egress;
use zonewright_provider::sets::root_zone;
use zonewright_provider::{Drift, ErrorKind, Provider, Result};
use zonewright_testkit::{self as kit, CoreDns, Fault, FaultProxy, Port};

async fn start() -> (kit::Etcd, Etcd) {
    let server = kit::Etcd::start().await;
    let provider = Etcd::new(Config::new(vec![server.url()])).unwrap();
    (server, provider)
}

/// The values below a key, sorted as text.
async fn values(server: &kit::Etcd, prefix: &str) -> Vec<Value> {
    let mut texts: Vec<_> = server.list(prefix).await.into_values().collect();
    texts.sort();
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

#[tokio::test]
async fn conforms() {
    let (server, provider) = start().await;
    server
        .put(
            "/skydns/com/example/theirs",
            r#"{"Host": "192.0.2.1", "port": 80}"#,
        )
        .await;
    server.put("/skydns/com/example/broken", "not JSON").await;
    server
        .put(
            "/skydns/com/example/deep",
            r#"{"host": "192.0.2.1", "targetstrip": 9}"#,
        )
        .await;
    let suite = |provider| {
        Suite::new(provider, root_zone())
            .in_domain(name(ZONE))
            .leaving_out(RecordType::Ptr)
    };
    suite(&provider).run().await;

    let proxy = FaultProxy::start(server.url()).await;
    let mut random = fastrand::Rng::with_seed(5);
    proxy.inject(move |_| {
        [Fault::Status(503), Fault::DropReply]
            .get(random.usize(..20))
            .cloned()
    });
    let troubled = Etcd::new(Config::new(vec![proxy.url()])).unwrap();
    suite(&troubled)
        .retrying_for(kit::DEADLINE)
        .with_at_most(50)
        .run()
        .await;
}

#[tokio::test]
async fn coredns_answers_what_is_written() {
    let (server, provider) = start().await;
    let coredns = CoreDns::start(&format!(
        "etcd example.com in-addr.arpa {{\nendpoint {}\n}}",
        server.url()
    ))
    .await;
    let long = "k".repeat(300);
    let records = [
        create("www.example.com 60 A 192.0.2.1 | 192.0.2.2"),
        create("www.example.com 60 AAAA 2001:db8::1"),
        // CoreDNS 1.8 finds text only at a name's own path, which is where that of a reverse name
        // goes.
        create("1.2.0.192.in-addr.arpa 60 TXT say \"hi\"; ok"),
        create(&format!("2.2.0.192.in-addr.arpa 60 TXT {long}")),
        create("app.example.com 60 CNAME www.example.com"),
        create("1.2.0.192.in-addr.arpa 60 PTR www.example.com"),
    ];
    apply(&provider, &root_zone(), records).await.unwrap();
    for (owner, rtype, expected) in [
        ("www.example.com", "A", &["192.0.2.1", "192.0.2.2"][..]),
        ("www.example.com", "AAAA", &["2001:db8::1"]),
        ("app.example.com", "AAAA", &["2001:db8::1"]),
        ("1.2.0.192.in-addr.arpa", "PTR", &["www.example.com."]),
    ] {
        assert_eq!(
            coredns.answers(owner, rtype).await,
            expected,
            "{owner} {rtype}"
        );
    }
    assert_eq!(
        coredns.answers("1.2.0.192.in-addr.arpa", "TXT").await,
        [r#"say "hi"; ok"#]
    );
    assert_eq!(
        coredns.answers("2.2.0.192.in-addr.arpa", "TXT").await[0]
            .matches('k')
            .count(),
        300
    );

    let ptr =
        ["www", "new"].map(|host| format!("1.2.0.192.in-addr.arpa 60 PTR {host}.example.com"));
    apply(&provider, &root_zone(), [update(&ptr[0], &ptr[1])])
        .await
        .unwrap();
    assert_eq!(
        coredns.answers("1.2.0.192.in-addr.arpa", "PTR").await,
        ["new.example.com."]
    );
    let unanswerable = claims(&[
        "a.example.com 60 PTR b.example.com",
        "1.2.0.192.in-addr.arpa 60 PTR a.example | b.example",
    ]);
    assert!(
        provider
            .adjust(&root_zone(), &unanswerable)
            .await
            .unwrap()
            .iter()
            .all(Result::is_err)
    );
}

#[tokio::test]
async fn keys_are_laid_out_as_external_dns_lays_them() {
    let (server, provider) = start().await;
    provider
        .apply(
            &root_zone(),
            &[marked("www.example.com 60 A 192.0.2.1")],
            None,
        )
        .await
        .unwrap();
    let keys = server.list("/skydns/com/example/www/").await.into_keys();
    assert_eq!(
        keys.map(|key| key.rsplit('/').next().unwrap().len())
            .collect::<Vec<_>>(),
        [8]
    );
    let mark = json!({"text": "\"heritage=external-dns\"", "ttl": 300, "targetstrip": 1});
    assert_eq!(
        values(&server, "/skydns/").await,
        [
            json!({"host": "192.0.2.1", "ttl": 60, "targetstrip": 1}),
            mark
        ]
    );

    // Up to v0.17 it kept the ownership text in the key of the first address.
    let shared = json!({"host": "192.0.2.1", "text": "\"heritage=external-dns\"", "targetstrip": 1, "weight": 5});
    server
        .put("/skydns/org/example/old/0a1b2c3d", &shared.to_string())
        .await;
    let both = [
        "old.example.org 300 A 192.0.2.1",
        "old.example.org 300 TXT heritage=external-dns",
    ];
    assert_eq!(
        stored_at(&provider, &root_zone(), "old.example.org").await,
        both.map(set)
    );
    apply(&provider, &root_zone(), [delete(both[0])])
        .await
        .unwrap();
    assert_eq!(
        values(&server, "/skydns/org/").await,
        [json!({"text": shared["text"], "targetstrip": 1, "weight": 5})]
    );
    apply(&provider, &root_zone(), [delete(both[1])])
        .await
        .unwrap();
    assert!(server.list("/skydns/org/").await.is_empty());
}

#[tokio::test]
async fn strict_owners_share_a_name_without_seeing_each_other() {
    let server = kit::Etcd::start().await;
    let owned_by = |owner: &str| Config {
        owner: Some(owner.into()),
        prefix: "dns".into(),
        ..Config::new(vec![server.url()])
    };
    let [blue, green] = ["blue", "green"].map(|owner| Etcd::new(owned_by(owner)).unwrap());
    let ptr = || create("1.2.0.192.in-addr.arpa 60 PTR www.example.com");
    let grouped = RecordSet {
        properties: [("coredns/group", "g")].into_iter().collect(),
        ..set("www.example.com 60 A 192.0.2.1")
    };
    apply(
        &blue,
        &root_zone(),
        [Change::Create(grouped.clone()), ptr()],
    )
    .await
    .unwrap();
    apply(
        &green,
        &root_zone(),
        [create("www.example.com 60 A 192.0.2.2")],
    )
    .await
    .unwrap();
    assert_error(
        apply(&green, &root_zone(), [ptr()]).await,
        ErrorKind::Refused,
        "is taken",
    );
    assert_eq!(
        stored_at(&blue, &root_zone(), "www.example.com").await,
        [grouped]
    );
    apply(
        &green,
        &root_zone(),
        [delete("www.example.com 60 A 192.0.2.2")],
    )
    .await
    .unwrap();
    let left =
        json!({"host": "192.0.2.1", "ttl": 60, "targetstrip": 1, "owner": "blue", "group": "g"});
    assert_eq!(values(&server, "/dns/com/").await, [left]);
}

#[tokio::test]
async fn large_sets_pass_the_limit_on_operations_and_are_read_in_pages() {
    let (server, provider) = start().await;
    let addresses = (0..2500_u32).map(|index| Rdata::A(index.into()));
    let large = RecordSet::new(name("pods.example.com"), RecordType::A, 60, addresses);
    apply(&provider, &root_zone(), [Change::Create(large.clone())])
        .await
        .unwrap();
    let snapshot = provider.read(&root_zone()).await.unwrap();
    assert_eq!(snapshot.sets, [large]);
    server.put("/registry/other", "x").await;
    assert_eq!(
        provider
            .probe(&root_zone(), snapshot.version.as_ref().unwrap())
            .await
            .unwrap(),
        Drift::None
    );
}

#[tokio::test]
async fn a_write_between_our_read_and_our_write_is_not_overwritten() {
    let server = kit::Etcd::start().await;
    let proxy = FaultProxy::start(server.url()).await;
    let provider = Etcd::new(Config::new(vec![proxy.url()])).unwrap();
    // The rival's write goes in while the proxy holds ours.
    let url = server.url();
    let body = json!({"key": BASE64.encode(b"/skydns/com/example/a/1"), "value": "e30="});
    proxy.inject(move |call| {
        let put = kit::http::client()
            .post(format!("{url}/v3/kv/put"))
            .json(&body);
        let runtime = || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
        };
        if call.body.contains("compare") {
            std::thread::spawn(move || runtime().block_on(async { put.send().await.unwrap() }))
                .join()
                .unwrap();
        }
        None
    });
    assert_error(
        apply(
            &provider,
            &root_zone(),
            [create("a.example.com 60 A 192.0.2.1")],
        )
        .await,
        ErrorKind::Stale,
        "same time",
    );
    assert_eq!(server.list("/skydns/").await.len(), 1);
}

#[tokio::test]
async fn logs_in_again_when_needed_and_classes_errors() {
    let server = kit::Etcd::start().await;
    let nobody = Port::reserve();
    let urls = vec![nobody.url(), server.url()];
    let as_user = |name: &str, password: &str| {
        let user = Some(User {
            name: name.into(),
            password: password.into(),
        });
        Etcd::new(Config {
            user,
            ..Config::new(urls.clone())
        })
        .unwrap()
    };
    let provider = as_user("root", "right-password");
    apply(
        &provider,
        &root_zone(),
        [create("a.example.com 60 A 192.0.2.1")],
    )
    .await
    .unwrap();
    let auth = async |path: &str, body: Value, token: &str| -> Value {
        let request = kit::http::client()
            .post(format!("{}/v3/auth/{path}", server.url()))
            .json(&body);
        let request = if token.is_empty() {
            request
        } else {
            request.header("Authorization", token)
        };
        request
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .json()
            .await
            .unwrap()
    };
    let login = json!({"name": "root", "password": "right-password"});
    for (path, body) in [
        ("user/add", login.clone()),
        (
            "user/add",
            json!({"name": "guest", "password": "guest-password"}),
        ),
        ("user/grant", json!({"user": "root", "role": "root"})),
        ("enable", json!({})),
    ] {
        auth(path, body, "").await;
    }
    apply(
        &provider,
        &root_zone(),
        [create("b.example.com 60 A 192.0.2.1")],
    )
    .await
    .unwrap();
    // Setting a password ends the user's sessions.
    let session = auth("authenticate", login.clone(), "").await;
    auth("user/changepw", login, session["token"].as_str().unwrap()).await;
    assert_eq!(provider.read(&root_zone()).await.unwrap().sets.len(), 2);
    let anonymous = Etcd::new(Config::new(urls.clone())).unwrap();
    for refused in [
        anonymous,
        as_user("root", "wrong-password"),
        as_user("guest", "guest-password"),
    ] {
        assert_fails_as(&refused, &root_zone(), ErrorKind::Credentials, "-password").await;
    }
    let guarded = Etcd::new(Config {
        egress: Egress::guarded([]),
        ..Config::new(urls.clone())
    })
    .unwrap();
    assert_error(
        guarded.read(&root_zone()).await,
        ErrorKind::Unavailable,
        "--allow-egress",
    );
    server.stop();
    assert_fails_as(&provider, &root_zone(), ErrorKind::Unavailable, "-password").await;
}

#[tokio::test]
async fn a_key_that_is_no_record_blocks_its_name() {
    let (server, provider) = start().await;
    server.put("/skydns/com/example/a", "not JSON").await;
    server
        .put(
            "/skydns/com/example/b/0a1b2c3d",
            r#"{"host": ["192.0.2.1"], "targetstrip": 1}"#,
        )
        .await;
    for owner in ["a.example.com", "b.example.com"] {
        let sets = stored_at(&provider, &root_zone(), owner).await;
        assert!(
            matches!(&sets[..], [set] if matches!(set.values[0], Rdata::Opaque(_))),
            "{sets:?}"
        );
        assert_eq!(
            provider
                .read_names(&root_zone(), &[name(owner)])
                .await
                .unwrap(),
            sets
        );
        for change in [
            create(&format!("{owner} 60 A 192.0.2.2")),
            Change::Delete(sets[0].clone()),
        ] {
            assert_error(
                apply(&provider, &root_zone(), [change]).await,
                ErrorKind::Refused,
                "/skydns/com/example/",
            );
        }
    }
    apply(
        &provider,
        &root_zone(),
        [create("example.com 60 A 192.0.2.2")],
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn partial_replies_and_lost_ones_prove_nothing() {
    let server = kit::Etcd::start().await;
    let proxy = FaultProxy::start(server.url()).await;
    let provider = Etcd::new(Config::new(vec![proxy.url(), server.url()])).unwrap();
    proxy.fail_all(Fault::Reply(
        200,
        json!({"header": {"revision": "1"}, "count": "3"}).to_string(),
    ));
    assert_error(
        provider.read(&root_zone()).await,
        ErrorKind::Unavailable,
        "lacks some",
    );
    assert_error(
        provider.read_names(&root_zone(), &[name(ZONE)]).await,
        ErrorKind::Unavailable,
        "lacks some",
    );
    proxy.inject(|call| call.body.contains("compare").then_some(Fault::DropReply));
    assert_error(
        apply(
            &provider,
            &root_zone(),
            [create("a.example.com 60 A 192.0.2.1")],
        )
        .await,
        ErrorKind::Unavailable,
        "",
    );
    assert_eq!(server.list("/skydns/").await.len(), 1);
}
