//! Cloudflare Tunnels, against Cloudflare's stand-in.

mod account;
mod gate;

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::stand_in::Mishap;
use zonewright_testkit::{comes_to_rest, eventually_eq};

use self::account::{Account, NOT_FOUND, TUNNEL, gateway, prefixes, route, service, user};
use crate::rig::{HOME, Rig, assert_mentions, ready_message};

const POD_NOTES: &str = "/spec/template/metadata/annotations";

async fn account<'a>(rig: &'a Rig, name: &str) -> Account<'a> {
    Account::open(rig.bare_site(name).await).await
}

fn rules_message(tunnel: &Value) -> String {
    condition(tunnel, "IngressProgrammed")["message"].to_string()
}

scenarios! {
    Rig = Rig::with_standby();
    a_tunnel_is_created_run_repaired_and_deleted,
    a_tunnel_on_demand_comes_and_goes_with_its_users,
    a_gateway_brings_its_routes_and_takes_them_away,
    an_adopted_tunnel_keeps_its_own_rules_and_is_never_deleted,
    tenants_get_only_what_is_granted,
    a_deleted_namespace_takes_its_tunnel_along,
}

#[tokio::test]
async fn a_kill_in_mid_creation_leaves_no_stray_tunnel() {
    let rig = &Rig::start().await;
    let (kept, dropped) = tokio::join!(account(rig, "kept"), account(rig, "dropped"));
    for site in [&kept, &dropped] {
        // The operator never hears of the tunnel that it has made.
        let mut is_made = false;
        site.cloud.misbehave(move |call| {
            is_made |= call.method == "POST" && call.path().contains(&"cfd_tunnel");
            (is_made && call.path().contains(&"cfd_tunnel")).then_some(Mishap::FailAfterwards)
        });
        site.put(TUNNEL, "main", json!({})).await;
        eventually_eq("the tunnel is made", || async { site.tunnel_count() }, 1).await;
    }
    rig.kill().await;

    user(&kept, "web", "main", "www.$").await;
    dropped.delete(TUNNEL, "main").await;
    for site in [&kept, &dropped].iter() {
        site.cloud.misbehave(|_| None);
    }
    rig.resume().await;
    kept.carries(&["www.$"], &["www.$ http://web.kept.svc:80", NOT_FOUND])
        .await;
    dropped.gone(TUNNEL, "main").await;
    assert_eq!((kept.tunnel_count(), dropped.tunnel_count()), (1, 0));
}

async fn a_tunnel_is_created_run_repaired_and_deleted(rig: &Rig) {
    let site = account(rig, "life").await;
    let mut replies_to_lose = 1..=1;
    site.cloud.misbehave(move |call| {
        let is_creation = call.method == "POST" && call.path().last() == Some(&"cfd_tunnel");
        (is_creation && replies_to_lose.next().is_some()).then_some(Mishap::FailAfterwards)
    });
    site.put(
        TUNNEL,
        "main",
        json!({"checkIntervalSeconds": 10, "connector": {"replicas": 3}}),
    )
    .await;
    user(&site, "web", "main", "www.$").await;
    let rules = ["www.$ http://web.life.svc:80", NOT_FOUND];
    site.carries(&["www.$"], &rules).await;
    site.reads(TUNNEL, "main", "NotConnected").await;
    assert_eq!(site.tunnel_count(), 1);
    let secret = site.get("Secret", "cloudflared-main").await.unwrap();
    assert_eq!(secret["data"]["token"], "c3RhbmQtaW4tdHVubmVsLXRva2VuLTA=");

    let first = site.get("Deployment", "cloudflared-main").await.unwrap();
    site.patch(
        "Deployment",
        "cloudflared-main",
        json!({"spec": {"replicas": 1}}),
    )
    .await;
    site.wait_for("Deployment", "cloudflared-main", |deployment| {
        deployment["spec"]["replicas"] == 3
    })
    .await;
    for kind in ["Secret", "Deployment"] {
        site.delete(kind, "cloudflared-main").await;
        site.wait_for(kind, "cloudflared-main", Value::is_object)
            .await;
    }
    site.remote(|tunnel| {
        tunnel.is_connected = true;
        tunnel.token = "rotated".into();
        tunnel.config["ingress"][0]["hostname"] = "edited.example".into();
    });
    site.ready(TUNNEL, "main").await;
    site.carries(&["www.$"], &rules).await;
    site.wait_for("Secret", "cloudflared-main", |secret| {
        secret["data"]["token"] == "cm90YXRlZA=="
    })
    .await;
    site.wait_for("Deployment", "cloudflared-main", |now| {
        now.pointer(POD_NOTES) != first.pointer(POD_NOTES)
    })
    .await;

    site.delete(TUNNEL, "main").await;
    assert_mentions(
        &ready_message(&site.reads(TUNNEL, "main", "InUse").await),
        &["Service life/web"],
    );
    site.annotate("Service", "web", "tunnel", Value::Null).await;
    site.gone(TUNNEL, "main").await;
    site.carries(&[], &[]).await;
    assert_eq!(
        (
            site.tunnel_count(),
            site.get("Deployment", "cloudflared-main").await
        ),
        (0, None)
    );
    assert_eq!(site.get("Secret", "cloudflared-main").await, None);
    assert!(!rig.operator().log().contains("stand-in-tunnel-token"));
}

async fn a_tunnel_on_demand_comes_and_goes_with_its_users(rig: &Rig) {
    let site = account(rig, "demand").await;
    user(&site, "old", "true", "www.$").await;
    site.carries(&["www.$"], &["www.$ http://old.demand.svc:80", NOT_FOUND])
        .await;
    site.derived("Service", "old").await;
    site.annotate("Service", "old", "tunnel", Value::Null).await;
    site.carries(&[], &[NOT_FOUND]).await;
    site.has_no_derived_records().await;

    let theirs = json!({
        "cloudflare.io/tunnel": "yes", "cloudflare.io/hostnames": "www.$, *.$", "cloudflare.io/port": "443",
        "cloudflare.io/scheme": "https", "cloudflare.io/no-tls-verify": "true",
    });
    service(&site, "new", theirs).await;
    let origin = "https://new.demand.svc:443 matchSNItoHost=true noTLSVerify=true";
    site.carries(
        &["*.$", "www.$"],
        &[
            &format!("www.$ {origin}"),
            &format!("*.$ {origin}"),
            NOT_FOUND,
        ],
    )
    .await;
    site.delete("Service", "new").await;
    site.gone(TUNNEL, "demand").await;
    assert_eq!(site.tunnel_count(), 0);
    site.carries(&[], &[]).await;
}

async fn a_gateway_brings_its_routes_and_takes_them_away(rig: &Rig) {
    let site = account(rig, "gate").await;
    let listeners = |hostname: Value| {
        let mut http =
            json!({"name": "http", "protocol": "HTTP", "port": 80, "hostname": hostname});
        http.as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        json!([http, {"name": "tls", "protocol": "TLS", "port": 443, "tls": {"mode": "Passthrough"}}])
    };
    site.put(TUNNEL, "main", json!({"fallback": "http_status:503"}))
        .await;
    service(&site, "proxy", json!({})).await;
    gateway(&site, listeners("*.$".into())).await;
    route(
        &site,
        "HTTPRoute",
        "gate",
        "www.$",
        prefixes(&["/a", "/a/b"]),
    )
    .await;
    route(
        &site,
        "TLSRoute",
        "gate",
        "db.$",
        json!([{"backendRefs": [{"name": "db", "port": 5432}]}]),
    )
    .await;
    let rules = [
        "db.$ tcp://proxy.gate.svc:443",
        "www.$ ^/a/b(/|$) http://proxy.gate.svc:80",
        "www.$ ^/a(/|$) http://proxy.gate.svc:80",
        "*.$ http://proxy.gate.svc:80",
        "http_status:503",
    ];
    site.carries(&["*.$", "db.$", "www.$"], &rules).await;

    // The wildcard does not carry a route that has opted out.
    route(&site, "HTTPRoute", "gate", "admin.$", json!([{}])).await;
    site.annotate("HTTPRoute", "admin", "tunnel", "false").await;
    let with_block = [&["admin.$ http_status:404"], &rules[..]].concat();
    site.carries(&["*.$", "db.$", "www.$"], &with_block).await;
    site.delete("HTTPRoute", "admin").await;
    site.carries(&["*.$", "db.$", "www.$"], &rules).await;

    site.delete("Service", "proxy").await;
    site.hostname_reads(&site.derived("HTTPRoute", "www").await, "www.$", "Stale")
        .await;
    site.stays_as_it_is().await;
    site.carries(&["*.$", "db.$", "www.$"], &rules).await;
    service(&site, "proxy", json!({})).await;

    let of_gateway = site.derived("Gateway", "edge").await;
    gateway(&site, listeners(Value::Null)).await;
    site.carries(
        &["db.$", "www.$"],
        &[rules[0], rules[1], rules[2], rules[4]],
    )
    .await;
    site.gone("DNSRecord", &of_gateway).await;

    // Nobody edited the routes, and theirs are all the names of the zone.
    site.annotate("Gateway", "edge", "tunnel", Value::Null)
        .await;
    site.reads("DNSZone", "main", "DeletesWaiting").await;
    site.carries(
        &["db.$", "www.$"],
        &[rules[0], rules[1], rules[2], rules[4]],
    )
    .await;
    site.approve("main").await;
    site.carries(&[], &[rules[4]]).await;
    site.has_no_derived_records().await;
}

async fn an_adopted_tunnel_keeps_its_own_rules_and_is_never_deleted(rig: &Rig) {
    let site = account(rig, "adopt").await;
    site.put(
        TUNNEL,
        "main",
        json!({"adopt": "legacy", "fallback": "http_status:503"}),
    )
    .await;
    site.reads(TUNNEL, "main", "TunnelNotFound").await;
    let ingress = json!([
        {"hostname": "www.adopt.example", "path": "/admin", "service": "http://nas:81"},
        {"hostname": "*.adopt.example", "service": "ssh://nas:22", "id": "1"},
        {"service": "http_status:418"},
    ]);
    let config = json!({"ingress": ingress, "warp-routing": {"enabled": true}});
    site.cloud.api().tunnels.add("legacy").config = config.clone();
    user(&site, "web", "main", "www.$").await;
    site.carries(
        &["www.$"],
        &[
            "www.$ /admin http://nas:81",
            "www.$ http://web.adopt.svc:80",
            "*.$ ssh://nas:22",
            "http_status:418",
        ],
    )
    .await;
    site.wait_for(TUNNEL, "main", |tunnel| {
        rules_message(tunnel).contains("remove spec.fallback")
    })
    .await;

    site.put(
        TUNNEL,
        "second",
        json!({"adopt": site.remote(|tunnel| tunnel.id.clone())}),
    )
    .await;
    site.reads(TUNNEL, "second", "Conflict").await;
    for (kind, name) in [(TUNNEL, "second"), (TUNNEL, "main"), ("Service", "web")] {
        site.delete(kind, name).await;
    }
    site.gone(TUNNEL, "main").await;
    assert_eq!(site.remote(|tunnel| tunnel.config.clone()), Some(config));
}

async fn tenants_get_only_what_is_granted(rig: &Rig) {
    let admin = Account::open(rig.site_in(HOME, "shared")).await;
    admin
        .patch(
            "DNSZone",
            "main",
            json!({"spec": {"allowedNamespaces": [{"from": "All"}]}}),
        )
        .await;
    for namespace in ["first", "second"] {
        rig.kube.create_namespace(namespace).await;
    }
    let first = rig.site_in("first", "shared");
    let second = rig.site_in("second", "shared");
    let borrowed = json!({"name": "main", "namespace": HOME});
    first
        .put(TUNNEL, "main", json!({"providerRef": borrowed}))
        .await;
    first
        .put(
            TUNNEL,
            "theirs",
            json!({"providerRef": borrowed, "adopt": "legacy"}),
        )
        .await;
    assert_mentions(
        &ready_message(&first.reads(TUNNEL, "main", "NotAllowed").await),
        &["tunnelNamespaces"],
    );
    assert_eq!(admin.tunnel_count(), 0);
    admin
        .patch(
            "DNSProvider",
            "main",
            json!({"spec": {"cloudflare": {"tunnelNamespaces": ["first"]}}}),
        )
        .await;
    first
        .wait_for(TUNNEL, "theirs", |tunnel| {
            ready_message(tunnel).contains("to adopt a tunnel")
        })
        .await;

    service(&first, "proxy", json!({})).await;
    let open = json!({"namespaces": {"from": "All"}});
    gateway(
        &first,
        json!([{"name": "http", "protocol": "HTTP", "port": 80, "allowedRoutes": open}]),
    )
    .await;
    route(&first, "HTTPRoute", "first", "www.$", prefixes(&["/one"])).await;
    admin
        .carries(
            &["www.$"],
            &["www.$ ^/one(/|$) http://proxy.first.svc:80", NOT_FOUND],
        )
        .await;
    route(&second, "HTTPRoute", "first", "www.$", prefixes(&["/two"])).await;
    second
        .hostname_reads(
            &second.derived("HTTPRoute", "www").await,
            "www.$",
            "Conflict",
        )
        .await;
    admin.stays_as_it_is().await;
    admin
        .carries(
            &["www.$"],
            &["www.$ ^/one(/|$) http://proxy.first.svc:80", NOT_FOUND],
        )
        .await;
    first.delete("HTTPRoute", "www").await;
    admin
        .carries(
            &["www.$"],
            &["www.$ ^/two(/|$) http://proxy.first.svc:80", NOT_FOUND],
        )
        .await;

    let third = account(rig, "third").await;
    route(&third, "HTTPRoute", "first", "own.$", prefixes(&["/three"])).await;
    third
        .hostname_reads(
            &third.derived("HTTPRoute", "own").await,
            "own.$",
            "Programmed",
        )
        .await;
    first
        .wait_for(TUNNEL, "main", |tunnel| {
            rules_message(tunnel).contains("in the DNSZone third/main")
        })
        .await;
    admin
        .carries(
            &["www.$"],
            &["www.$ ^/two(/|$) http://proxy.first.svc:80", NOT_FOUND],
        )
        .await;
}

async fn a_deleted_namespace_takes_its_tunnel_along(rig: &Rig) {
    let site = account(rig, "doomed").await;
    user(&site, "web", "true", "www.$").await;
    site.carries(&["www.$"], &["www.$ http://web.doomed.svc:80", NOT_FOUND])
        .await;
    rig.kube.delete("Namespace", "doomed").await;
    site.loses_its_tunnel().await;
    site.gone("Secret", "main").await;
    site.carries(&[], &[]).await;
}

#[tokio::test]
async fn nothing_is_removed_on_a_guess() {
    let rig = Rig::start().await;
    let site = account(&rig, "doubt").await;
    site.put(TUNNEL, "main", json!({})).await;
    for name in ["lost", "typo", "web"] {
        user(&site, name, "main", &format!("{name}.$")).await;
    }
    service(&site, "proxy", json!({})).await;
    gateway(
        &site,
        json!([{"name": "http", "protocol": "HTTP", "port": 80}]),
    )
    .await;
    route(&site, "HTTPRoute", "doubt", "www.$", prefixes(&["/"])).await;
    let rules = [
        "lost.$ http://lost.doubt.svc:80",
        "typo.$ http://typo.doubt.svc:80",
        "web.$ http://web.doubt.svc:80",
        "www.$ http://proxy.doubt.svc:80",
        NOT_FOUND,
    ];
    site.carries(&["lost.$", "typo.$", "web.$", "www.$"], &rules)
        .await;
    site.wait_for(TUNNEL, "main", |tunnel| {
        condition(tunnel, "IngressProgrammed")["status"] == "True"
    })
    .await;
    let version = site.remote(|tunnel| tunnel.version).unwrap();

    let braked = account(&rig, "braked").await;
    let many: Vec<_> = (10..22).map(|number| format!("n{number}.$")).collect();
    user(&braked, "many", "true", &many.join(",")).await;
    let rule_count = || async { braked.remote(|tunnel| tunnel.rules().len()) };
    eventually_eq("twelve rules and the last", rule_count, Some(13)).await;

    // The next process finds a typo and a tunnel without its id, and cannot list the routes.
    rig.stop().await;
    site.annotate("Service", "typo", "hostname", "typo..$")
        .await;
    site.delete("Service", "lost").await;
    braked.delete("Service", "many").await;
    rig.kube
        .patch_status(TUNNEL, &site.path("main"), json!({"tunnelID": null}))
        .await;
    let blind = rig
        .kube
        .user(
            "blind",
            &crate::rig::documented_rights().replace("httproutes, ", ""),
        )
        .await;
    rig.launch(
        rig.strict_command(&blind.kubeconfig)
            .arg("--allow-egress=127.0.0.1/32"),
    )
    .await;
    site.carries(&["typo.$", "web.$", "www.$"], &rules[1..])
        .await;
    site.hostname_reads(&site.derived("Service", "web").await, "web.$", "Programmed")
        .await;
    braked.reads("DNSZone", "main", "DeletesWaiting").await;
    site.stays_as_it_is().await;
    assert_eq!(rule_count().await, Some(13));
    assert_eq!(
        (site.remote(|tunnel| tunnel.version), site.tunnel_count()),
        (Some(version + 1), 1)
    );

    let writes = || async { rig.kube.writes_by(&blind).len() };
    comes_to_rest("the writes to Kubernetes", crate::rig::A_WHILE * 2, writes).await;
}
