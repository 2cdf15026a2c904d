//! Zones that others write too, ExternalDNS among them.

use zonewright_testkit::{eventually_eq, stays};

use crate::rig::{QUIET, Rig, Scene};

/// The key of `written-by-external-dns.txt`.
const KEY: &str = "--txt-encrypt-aes-key=0123456789abcdef0123456789abcdef";

scenarios! {
    Rig = Rig::start();
    two_owners_leave_each_other_and_lua_alone,
    plain_records_of_external_dns_are_carried_on,
    encrypted_records_of_external_dns_are_carried_on,
    another_owners_wanted_names_are_taken_over,
}

async fn two_owners_leave_each_other_and_lua_alone(rig: &Rig) {
    let east = rig.scene("east").await;
    let mut west = rig.scene("west").await;
    west.zone.clone_from(&east.zone);
    let theirs = [
        "console.east.test. 300 A 203.0.113.1",
        r#"pool.east.test. 300 LUA A "pickrandom({'203.0.113.2'})""#,
    ];
    rig.pdns.put(&theirs).await;
    let prefix = "--txt-prefix=_externaldns.";
    let _east = east
        .program(&[prefix, "--txt-owner-id=east.example.test"])
        .start();
    let _west = west
        .program(&[prefix, "--txt-owner-id=west.example.test"])
        .start();
    east.ingress("first", "192.0.2.1").await;
    east.wait_for("first", &["192.0.2.1"]).await;
    for name in ["first", "console", "pool", "second"] {
        west.ingress(name, "192.0.2.2").await;
    }
    west.wait_for("second", &["192.0.2.2"]).await;
    let ours = [
        "first.east.test. 300 A 192.0.2.1",
        theirs[1],
        "second.east.test. 300 A 192.0.2.2",
    ];
    let records = || rig.pdns.records_without_marks(&east.zone);
    stays(
        "each keeps its own",
        QUIET,
        records,
        [&theirs[..1], &ours].concat(),
    )
    .await;

    east.kube.delete("Ingress", &east.path("first")).await;
    west.wait_for("first", &["192.0.2.2"]).await;
    for name in ["first", "console", "pool", "second"] {
        west.kube.delete("Ingress", &west.path(name)).await;
    }
    eventually_eq(
        "only the others' records are left",
        || east.records(),
        theirs,
    )
    .await;
}

/// What ExternalDNS v0.22.0 wrote into this zone for the Ingresses `one` and `two`, as owner
/// `east`.
fn written_by_external_dns(zone: &str) -> Vec<&'static str> {
    let lines = include_str!("written-by-external-dns.txt").lines();
    lines
        .filter(|line| line.contains(&format!(".{zone}. ")))
        .collect()
}

async fn plain_records_of_external_dns_are_carried_on(rig: &Rig) {
    carry_on(rig.scene("plain").await, &[]).await;
}

async fn encrypted_records_of_external_dns_are_carried_on(rig: &Rig) {
    carry_on(rig.scene("secret").await, &[KEY, "--txt-encrypt-enabled"]).await;
}

async fn carry_on(scene: Scene<'_>, flags: &[&str]) {
    let theirs = written_by_external_dns(&scene.zone);
    scene.ingress("one", "192.0.2.1").await;
    scene.ingress("two", "192.0.2.2").await;
    scene.once(flags).run().await.success();
    let encrypted = !flags.is_empty();
    assert_eq!(
        scene.records().await == theirs,
        !encrypted,
        "only a random nonce may make ours differ"
    );
    assert_eq!(
        scene
            .records()
            .await
            .iter()
            .any(|line| line.contains("heritage")),
        !encrypted
    );

    scene.pdns.put(&theirs).await;
    scene.proxy.reset();
    scene.once(flags).run().await.success();
    assert_eq!(scene.proxy.writes(), 0);

    scene.ingress("one", "192.0.2.3").await;
    scene.kube.delete("Ingress", &scene.path("two")).await;
    scene.once(flags).run().await.success();
    assert_eq!(
        scene.records().await,
        [
            theirs[0].to_owned(),
            format!("{}. 300 A 192.0.2.3", scene.host("one"))
        ]
    );
}

async fn another_owners_wanted_names_are_taken_over(rig: &Rig) {
    let scene = rig.scene("migrate").await;
    scene.pdns.put(&written_by_external_dns(&scene.zone)).await;
    scene.ingress("one", "192.0.2.1").await;
    scene.once(&["--txt-owner-id=west"]).run().await.failure();
    assert_eq!(scene.proxy.writes(), 0);

    let migrating = scene.once(&["--txt-owner-id=west", "--migrate-from-txt-owner=east"]);
    migrating.run().await.success();
    let records = scene.records().await;
    assert!(
        records[0].contains("owner=west")
            && records[1].contains("owner=east")
            && records.len() == 4,
        "{records:?}"
    );
    scene.proxy.reset();
    migrating.run().await.success();
    assert_eq!(scene.proxy.writes(), 0);
}
