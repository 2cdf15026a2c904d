//! An engine with one zone, and shorthand for what is asked of it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use zonewright_core::ownership::{TxtRegistry, Writer};
use zonewright_core::*;
use zonewright_engine::*;

use crate::model::{Model, Store, like_powerdns};

pub static INGRESS: Kind = Kind {
    id: "Ingress",
    name: "Ingress",
    group: "networking.k8s.io",
    source: "ingress",
    resource: Some("ingress"),
};

pub fn name(host: &str) -> Name {
    Name::parse(&format!("{host}.z.test")).unwrap()
}

/// Reads `type value`.
pub fn record(host: &str, text: &str) -> RecordSet {
    let (rtype, value) = text.split_once(' ').unwrap();
    let rtype = rtype.parse().unwrap();
    RecordSet::new(
        name(host),
        rtype,
        300,
        [Rdata::parse(rtype, value).unwrap()],
    )
}

/// Reads `type value`, or `hold` or `typo`.
pub fn intent(text: &str) -> Intent {
    match text {
        "hold" => Intent::Hold(Hold::new(HoldCause::NoAddress, "no address")),
        "typo" => Intent::Hold(Hold::new(HoldCause::Invalid, "typo")),
        _ => Intent::Publish(
            [record("x", text)]
                .map(|set| WantedSet::new(set.rtype, None, set.values))
                .into(),
        ),
    }
}

pub fn object(name: &str) -> ObjectRef {
    ObjectRef::new(&INGRESS, "default", name)
}

/// The Ingress `host`, with one verdict on `host.z.test`.
pub fn asks(host: &str, text: &str) -> DesiredRecords {
    DesiredRecords {
        intents: vec![(name(host), intent(text))],
        ..DesiredRecords::new(object(host))
    }
}

pub fn fleet(prefix: &str, count: usize) -> Vec<DesiredRecords> {
    (0..count)
        .map(|number| asks(&format!("{prefix}{number}"), "A 192.0.2.1"))
        .collect()
}

pub fn native(apex: &str) -> ZoneConfig {
    let id = ZoneId::of("dns", apex);
    ZoneConfig {
        writer: Writer::new("east", Some(&id)),
        id,
        apex: apex.parse().unwrap(),
        view: None,
        provider: None,
        audience: Audience::Everyone,
        rules: Rules::Native(NativeRules::default()),
        default_ttl: None,
        retiring: false,
        retaining: false,
    }
}

pub fn external_dns() -> ZoneConfig {
    let rules = ExternalDnsRules {
        fills_every_private_zone: false,
        registry: Some(TxtRegistry::default()),
        migrate_from: None,
        policy: Policy::Sync,
        managed_types: [RecordType::A, RecordType::Aaaa, RecordType::Cname].into(),
        filters: Vec::new(),
        likely_apexes: Vec::new(),
    };
    ZoneConfig {
        writer: Writer::new("east", None),
        rules: Rules::ExternalDns(rules.into()),
        ..native("z.test")
    }
}

pub fn setup(config: ZoneConfig, model: &Arc<Model>) -> ZoneSetup {
    let zone = zonewright_provider::Zone {
        id: config.id.to_string(),
        apex: config.apex.clone(),
        private: false,
    };
    ZoneSetup::new(
        config,
        Backend::Ready {
            account: Account::new(model.clone()),
            zone,
        },
    )
}

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

pub struct Rig {
    pub engine: Engine,
    pub store: Arc<Mutex<Store>>,
    pub model: Arc<Model>,
    pub setup: ZoneSetup,
    pub settings: Settings,
}

impl Rig {
    pub async fn start(requests: Vec<DesiredRecords>) -> Self {
        let mut rig = Self::unopened(native("z.test"), like_powerdns(), Arc::default());
        rig.restart(requests).await;
        rig
    }

    pub fn unopened(
        config: ZoneConfig,
        capabilities: Capabilities,
        store: Arc<Mutex<Store>>,
    ) -> Self {
        let model = Model::new(&store, capabilities);
        let settings = Settings::default();
        Self {
            engine: Engine::new(settings.clone()),
            store,
            setup: setup(config, &model),
            model,
            settings,
        }
    }

    /// Kills the process and starts another, which is not opened yet.
    pub fn crash(&mut self) {
        use zonewright_provider::Provider;
        self.model.is_cut.store(true, Ordering::Relaxed);
        self.model = Model::new(&self.store, self.model.capabilities().clone());
        self.setup = ZoneSetup {
            backend: setup(self.setup.config.clone(), &self.model).backend,
            ..self.setup.clone()
        };
        self.engine = Engine::new(self.settings.clone());
        self.engine.set_zones(vec![self.setup.clone()]);
    }

    pub fn assign(&self, mode: ZoneMode) {
        self.engine.set_zones(vec![ZoneSetup {
            mode,
            ..self.setup.clone()
        }]);
    }

    pub fn list(&self, requests: impl IntoIterator<Item = DesiredRecords>) {
        self.engine.submit(
            requests
                .into_iter()
                .map(|request| Update::Apply(request.into(), Certainty::Inferred)),
        );
    }

    pub async fn restart(&mut self, requests: Vec<DesiredRecords>) {
        self.crash();
        self.list(requests);
        self.engine.open();
        self.engine.settled().await;
    }

    pub async fn ask(&self, request: DesiredRecords) {
        self.engine
            .submit([Update::Apply(request.into(), Certainty::Witnessed)]);
        self.engine.settled().await;
    }

    pub async fn withdraw(&self, requests: &[DesiredRecords], certainty: Certainty) {
        self.engine.submit(
            requests
                .iter()
                .map(|request| Update::Withdraw(request.object.clone(), certainty)),
        );
        self.engine.settled().await;
    }

    pub fn outcome(&self, host: &str) -> Outcome {
        self.engine
            .report(&object(host))
            .unwrap()
            .names
            .remove(0)
            .outcome
    }

    pub fn zone(&self) -> ZoneReport {
        self.engine.zone_report(&self.setup.config.id).unwrap()
    }

    /// What is stored at `host.z.test`.
    pub fn stored(&self, host: &str) -> String {
        let store = self.store.lock();
        let sets = store
            .zone
            .at(name(host).as_str())
            .iter()
            .map(|set| format!("{} {}", set.rtype, set.values));
        sets.collect::<Vec<_>>().join("; ")
    }

    pub fn addresses(&self) -> usize {
        self.store
            .lock()
            .zone
            .sets()
            .filter(|set| set.rtype == RecordType::A)
            .count()
    }

    pub fn is_empty(&self) -> bool {
        self.store.lock().zone.name_count() == 0
    }

    pub fn take_calls(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.store.lock().calls)
    }
}
