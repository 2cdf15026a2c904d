//! The connector's provider, without the operator around it.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;
use zonewright_conformance::Suite;
use zonewright_core::{Change, ChangeGroup, Rdata, RecordSet, RecordType, Txt};
use zonewright_coredns::{Connector, Desired, Settings, Task};
use zonewright_provider::{ErrorKind, Provider, Zone, ZoneSettings};
use zonewright_runtime::Leader;
use zonewright_testkit::until;

use crate::rig::{Rig, SYSTEM};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_provider_conforms() {
    let rig = Rig::start().await;
    let coredns = rig
        .coredns_with("coredns", |_, workload| {
            workload["spec"]["replicas"] = 1.into()
        })
        .await;
    let leader = Leader::default();
    leader.lead_until(Instant::now() + Duration::from_secs(3600));
    let settings = Settings {
        api: zonewright_kube::Api::connect(Some(rig.kube.kubeconfig()), None)
            .await
            .unwrap(),
        namespace: SYSTEM.into(),
        name: "coredns".into(),
        coredns_namespace: SYSTEM.into(),
        leader,
    };
    let spec = serde_json::from_value(coredns.spec(json!({}))).unwrap();
    let connector = Connector::start(
        settings,
        Desired {
            spec,
            generation: 1,
            task: Task::Serve,
        },
        || {},
    );
    until(
        "it is plugged in",
        || async { connector.view() },
        |view| view.is_plugged_in(),
    )
    .await;
    let provider = connector.provider();
    let zone = provider
        .create_zone(
            &"lan.example".parse().unwrap(),
            &ZoneSettings::default(),
            "me",
        )
        .await
        .unwrap();

    Suite::new(&*provider, zone.clone())
        .with_at_most(1000)
        .run()
        .await;
    a_full_config_map_is_refused(&*provider, &zone).await;
    assert_eq!(coredns.kubelet.crashes().await, 0);
}

async fn a_full_config_map_is_refused(provider: &dyn Provider, zone: &Zone) {
    let large = |index: usize| {
        let name = zone.apex.child(&format!("large{index}")).unwrap();
        let set = RecordSet::new(
            name.clone(),
            RecordType::Txt,
            60,
            [Rdata::Txt(Txt::new("x".repeat(10_000)))],
        );
        ChangeGroup::new(name, vec![Change::Create(set)])
    };
    let groups: Vec<_> = (0..110).map(large).collect();
    provider.apply(zone, &groups[..100], None).await.unwrap();
    let error = provider
        .apply(zone, &groups[100..], None)
        .await
        .unwrap_err();
    assert!(
        error.kind == ErrorKind::Refused && error.message.contains("limited to 1 MiB"),
        "{error}"
    );
    assert_eq!(provider.read(zone).await.unwrap().sets.len(), 102);
}
