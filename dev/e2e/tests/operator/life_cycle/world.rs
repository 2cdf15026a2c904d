//! One seed's objects, and what is done to them.

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};
use zonewright_testkit::{DEADLINE, FaultProxy};

use super::promises::{CHILD, Delegation, Model, PARENT, Policy, Record, Stage, Zone};
use crate::rig::{Rig, Site, hide_zones, records, text};

const ZONES: [&str; 2] = ["main", "lab"];
const DOMAINS: [&str; 2] = ["$", "lab.$"];
const CREDENTIALS: [&str; 2] = ["Secret", "DNSProvider"];
const PAUSE: Duration = Duration::from_millis(400);

pub struct World<'a> {
    site: Site<'a>,
    proxy: FaultProxy,
    rng: Rng,
    model: Model,
    namespace: Stage,
    steps: Vec<String>,
}

impl<'a> World<'a> {
    /// With one of everything, published.
    pub async fn new(rig: &'a Rig, seed: u64) -> Self {
        let absent = || Zone {
            policy: Policy::DeleteRecords,
            stage: Stage::Gone,
            had_finalizer: false,
        };
        let mut world = Self {
            site: rig.bare_site(&format!("seed-{seed}")).await,
            proxy: FaultProxy::start(rig.pdns.url()).await,
            rng: Rng::with_seed(seed),
            model: Model {
                zones: [absent(), absent()],
                records: Vec::new(),
                delegation: Delegation::default(),
            },
            namespace: Stage::Live,
            steps: Vec::new(),
        };
        rig.pdns.create_zone(&world.site.domain).await;
        world.create_credentials().await;
        for at in [PARENT, CHILD] {
            world.create_zone(at).await;
            world.site.ready("DNSZone", ZONES[at]).await;
        }
        for at in [PARENT, CHILD, CHILD] {
            let name = world.create_record(at).await;
            world.site.ready("DNSRecord", &name).await;
        }
        world.check().await;
        world
    }

    pub async fn play(&mut self, round: usize) {
        self.steps.push(format!("round {round}"));
        for _ in 0..self.rng.usize(1..=3) {
            self.step().await;
        }
    }

    async fn step(&mut self) {
        if self.namespace == Stage::Gone {
            self.steps.push("create the namespace".into());
            self.site
                .rig
                .kube
                .create_namespace(&self.site.namespace)
                .await;
            self.namespace = Stage::Live;
            self.create_credentials().await;
        }
        let zone = if self.rng.usize(0..3) == 0 {
            PARENT
        } else {
            CHILD
        };
        match self.rng.usize(0..20) {
            0 => {
                self.steps.push("hide the zones".into());
                hide_zones(&self.proxy);
            }
            1..=2 => {
                self.steps.push("show the zones".into());
                self.proxy.heal();
            }
            3..=4 => self.approve().await,
            _ if self.namespace != Stage::Live => {}
            5 => self.delete_namespace().await,
            6 => {
                let kind = self.rng.choice(CREDENTIALS).unwrap();
                self.steps.push(format!("delete the {kind}"));
                self.site.delete(kind, "main").await;
            }
            7..=8 => self.create_credentials().await,
            9..=11 => drop(self.create_record(zone).await),
            12..=14 => {
                let at = self.rng.usize(0..self.model.records.len());
                self.delete_record(at).await;
            }
            _ if self.model.zones[zone].stage == Stage::Gone => self.create_zone(zone).await,
            _ => self.delete_zone(zone).await,
        }
    }

    async fn create_credentials(&mut self) {
        self.steps
            .push("create the Secret and the DNSProvider".into());
        self.site.provider("main", &self.proxy.url()).await;
    }

    async fn create_zone(&mut self, at: usize) {
        let policy = self
            .rng
            .choice([Policy::DeleteRecords, Policy::Retain, Policy::DeleteZone])
            .unwrap();
        self.steps
            .push(format!("create DNSZone {} with {policy:?}", ZONES[at]));
        self.model.create_zone(at, policy);
        let mut spec = json!({"domainName": DOMAINS[at], "deletionPolicy": format!("{policy:?}")});
        if at == CHILD {
            spec["create"] = true.into();
            spec["nameServers"] = json!(["ns.example.net"]);
            spec["parentRef"] = json!({"name": ZONES[PARENT]});
        }
        self.site.zone(ZONES[at], spec).await;
    }

    async fn create_record(&mut self, zone: usize) -> String {
        let name = format!("r{}", self.model.records.len());
        let is_retained = self.rng.usize(0..6) == 0;
        let policy = if is_retained {
            "Retain"
        } else {
            "DeleteRecords"
        };
        self.steps.push(format!(
            "create DNSRecord {name} in {} with {policy}",
            ZONES[zone]
        ));
        // A DNSZone that is being deleted with `Retain` publishes to the end.
        let Zone {
            policy: of_zone,
            stage,
            ..
        } = self.model.zones[zone];
        let may_stay = of_zone == Policy::Retain && stage == Stage::Deleted;
        self.model.records.push(Record {
            name: name.clone(),
            zone,
            is_retained,
            may_stay,
            ..Record::default()
        });
        let wanted = records(&[&format!("{name}.{} A 192.0.2.1", DOMAINS[zone])]);
        let spec =
            json!({"zoneRef": {"name": ZONES[zone]}, "deletionPolicy": policy, "records": wanted});
        self.site.put("DNSRecord", &name, spec).await;
        name
    }

    async fn delete_zone(&mut self, at: usize) {
        self.steps.push(format!("delete DNSZone {}", ZONES[at]));
        self.model.delete_zone(at);
        self.site.delete("DNSZone", ZONES[at]).await;
    }

    async fn delete_record(&mut self, at: usize) {
        self.steps
            .push(format!("delete DNSRecord {}", self.model.records[at].name));
        self.model.delete_record(at);
        self.site
            .delete("DNSRecord", &self.model.records[at].name)
            .await;
    }

    /// Not while the credentials are unprotected: nobody could put them back, and only `abandon`
    /// would end that.
    async fn delete_namespace(&mut self) {
        let has_a_user = self
            .model
            .zones
            .iter()
            .any(|zone| zone.stage == Stage::Live && zone.had_finalizer);
        for kind in CREDENTIALS {
            if !has_a_user
                || !self
                    .site
                    .get(kind, "main")
                    .await
                    .as_ref()
                    .is_some_and(has_finalizer)
            {
                return;
            }
        }
        self.steps.push("delete the namespace".into());
        for at in 0..self.model.records.len() {
            self.model.delete_record(at);
        }
        for at in [PARENT, CHILD] {
            self.model.delete_zone(at);
        }
        self.namespace = Stage::Deleted;
        self.site
            .rig
            .kube
            .delete("Namespace", &self.site.namespace)
            .await;
    }

    async fn approve(&mut self) {
        let kube = &self.site.rig.kube;
        for zone in kube.list("DNSZone", &self.site.namespace).await {
            let Some(digest) = zone["status"]["waitingDeletes"]["digest"].as_str() else {
                continue;
            };
            let name = text(&zone["metadata"]["name"]);
            self.steps.push(format!("approve {digest} in {name}"));
            let patch =
                json!({"metadata": {"annotations": {"zonewright.dev/approve-deletes": digest}}});
            // It may have gone meanwhile.
            kube.call(
                "PATCH",
                &kube.path("DNSZone", &self.site.path(&name)).await,
                Some(patch),
            )
            .await;
        }
        self.steps.dedup();
    }

    pub async fn watch(&mut self, period: Duration) {
        let start = Instant::now();
        while start.elapsed() < period {
            self.check().await;
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// With working credentials and every approval given, everything that is deleted goes.
    pub async fn end(&mut self) {
        self.steps.push("the end: show the zones".into());
        self.proxy.heal();
        if self.namespace == Stage::Live {
            for at in [PARENT, CHILD] {
                self.delete_zone(at).await;
            }
            for at in 0..self.model.records.len() {
                self.delete_record(at).await;
            }
        }
        let start = Instant::now();
        loop {
            self.check().await;
            let stages = self.model.zones.iter().map(|zone| zone.stage);
            if stages
                .chain(self.model.records.iter().map(|record| record.stage))
                .all(|stage| stage == Stage::Gone)
            {
                break;
            }
            if start.elapsed() > DEADLINE {
                self.fail("the deleted objects do not go").await;
            }
            if self.namespace == Stage::Live {
                self.create_credentials().await;
            }
            self.approve().await;
            tokio::time::sleep(PAUSE).await;
        }
        for kind in CREDENTIALS {
            self.site.remove(kind, "main").await;
        }
        self.check().await;
    }

    async fn check(&mut self) {
        let kube = &self.site.rig.kube;
        let namespace = &self.site.namespace;
        if self.namespace == Stage::Deleted && kube.get("Namespace", namespace).await.is_none() {
            self.namespace = Stage::Gone;
        }
        let zones = kube.list("DNSZone", namespace).await;
        for (zone, name) in self.model.zones.iter_mut().zip(ZONES) {
            observe(&zones, name, &mut zone.stage, &mut zone.had_finalizer);
        }
        let records = kube.list("DNSRecord", namespace).await;
        for record in &mut self.model.records {
            observe(
                &records,
                &record.name,
                &mut record.stage,
                &mut record.had_finalizer,
            );
        }
        let stored = [self.stored(PARENT).await, self.stored(CHILD).await];
        if let Err(broken) = self.model.check(&stored) {
            self.fail(&broken).await;
        }
    }

    /// All but the zone's own SOA and NS.
    async fn stored(&self, at: usize) -> Option<Vec<String>> {
        let apex = self.site.fill(DOMAINS[at]) + ".";
        let pdns = &self.site.rig.pdns;
        let zone = pdns.call("GET", &format!("/zones/{apex}"), None).await;
        let sets = zone.body["rrsets"]
            .as_array()?
            .iter()
            .filter(|set| set["name"] != apex);
        let line = |set: &Value| {
            format!(
                "{} {} {} {}",
                text(&set["name"]),
                set["ttl"],
                text(&set["type"]),
                text(&set["records"][0]["content"])
            )
        };
        Some(sets.map(line).collect())
    }

    async fn fail(&self, broken: &str) {
        let mut objects = Vec::new();
        for kind in ["DNSZone", "DNSRecord"] {
            let listed = self.site.rig.kube.list(kind, &self.site.namespace).await;
            objects.extend(listed.iter().map(|object| {
                format!(
                    "{kind} {}: {}",
                    object["metadata"]["name"], object["status"]
                )
            }));
        }
        panic!(
            "{}: {broken}\nsteps: {:#?}\nparent: {:#?}\nchild: {:#?}\n{}",
            self.site.namespace,
            self.steps,
            self.stored(PARENT).await,
            self.stored(CHILD).await,
            objects.join("\n"),
        );
    }
}

fn has_finalizer(object: &Value) -> bool {
    object["metadata"]["finalizers"].is_array()
}

fn observe(objects: &[Value], name: &str, stage: &mut Stage, had_finalizer: &mut bool) {
    match objects
        .iter()
        .find(|object| object["metadata"]["name"] == name)
    {
        Some(object) => *had_finalizer |= has_finalizer(object),
        None => *stage = Stage::Gone,
    }
}
