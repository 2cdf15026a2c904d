//! Carries each edit from the files to the engine, and its outcome to the terminal.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use zonewright_builtin::Builtin;
use zonewright_core::{Brake, ObjectRef, Rdata};
use zonewright_engine::{Engine, Settings};
use zonewright_files::{Changes, Manifests, Problem};
use zonewright_process::logging;
use zonewright_status::{Grade, Problems, Row, ignored};

use super::controllers::SimulatedControllers;
use super::objects::{ManifestIndex, key_of};
use super::table::NameTable;
use super::zones::ServedZones;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// In a very large folder, looking for edits takes at most one part in this many of a core.
const POLLING_SHARE: u32 = 50;

pub struct Reloader {
    manifests: Manifests,
    objects: ManifestIndex,
    zones: ServedZones,
    engine: Engine,
    problems: Vec<Problem>,
    problem_count: Gauge,
    /// The same, for the status page.
    shown: Arc<Mutex<Vec<Row>>>,
}

impl Reloader {
    pub fn new(
        manifests: Manifests,
        builtin: &Builtin,
        load_balancer: Vec<Rdata>,
        view: Option<String>,
        brake: Brake,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            manifests,
            objects: ManifestIndex::new(SimulatedControllers { load_balancer })?,
            zones: ServedZones::new(builtin, view),
            engine: Engine::new(Settings {
                brake,
                ..Settings::default()
            }),
            problems: Vec::new(),
            problem_count: Gauge::default(),
            shown: Arc::default(),
        })
    }

    /// Returns once every name that can be answered is.
    pub async fn load(&mut self) {
        let everything = Changes {
            applied: self.manifests.objects().to_vec(),
            removed: Vec::new(),
        };
        self.apply(&everything).await;
    }

    pub fn problems(&self) -> Problems {
        let (shown, detached) = (self.shown.clone(), self.objects.detached());
        Box::new(move || {
            shown
                .lock()
                .iter()
                .cloned()
                .chain(detached.all().into_iter().map(ignored))
                .collect()
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.engine.register_metrics(registry);
        registry.register(
            "zonewright_manifest_problems",
            "Faults in the manifest files",
            self.problem_count.clone(),
        );
    }

    /// Prints every name, and from then on those that edits touch. Never returns.
    pub async fn follow(mut self, address: SocketAddr) {
        let mut subscription = self.engine.subscribe();
        subscription.next().now_or_never();
        self.print_everything(address);
        let mut pause = POLL_INTERVAL;
        loop {
            tokio::select! {
                changed = subscription.next() => print(&self.table_of(&changed.objects, &Changes::default()), ""),
                () = tokio::time::sleep(pause), if self.manifests.has_files() => {
                    let started = Instant::now();
                    let Some(changes) = tokio::task::block_in_place(|| self.manifests.refresh()) else {
                        pause = POLL_INTERVAL.max(started.elapsed() * POLLING_SHARE);
                        continue;
                    };
                    self.apply(&changes).await;
                    let changed = subscription.next().now_or_never().unwrap_or_default();
                    print(&self.table_of(&changed.objects, &changes), "");
                }
            }
        }
    }

    async fn apply(&mut self, changes: &Changes) {
        self.engine
            .submit(self.objects.update(changes, &self.manifests));
        let has_new_zones = self.zones.update(changes);
        if has_new_zones && let Err(error) = self.zones.install(&self.engine).await {
            tracing::error!("cannot set up the zones: {error:#}");
        }
        self.engine.open();
        self.engine.settled().await;
        self.zones.open(&self.engine);
        self.log_problems();
    }

    fn log_problems(&mut self) {
        let mut problems = self.manifests.problems();
        problems.extend(self.zones.problems(&self.manifests));
        problems.extend(self.objects.typos(&self.manifests));
        problems.sort();
        for problem in problems
            .iter()
            .filter(|problem| self.problems.binary_search(problem).is_err())
        {
            tracing::warn!("{}", zonewright_status::printable(&problem.to_string()));
        }
        let paths = |problems: &[Problem]| -> BTreeSet<_> {
            problems
                .iter()
                .map(|one| one.position.path.clone())
                .collect()
        };
        for mended in paths(&self.problems).difference(&paths(&problems)) {
            tracing::info!("{} has no problems any more", mended.display());
        }
        self.problem_count.set(problems.len() as i64);
        let row = |problem: &Problem| {
            Row::nameless(
                Grade::Broken,
                problem.position.to_string(),
                "Invalid",
                problem.message.clone(),
            )
        };
        *self.shown.lock() = problems.iter().map(row).collect();
        self.problems = problems;
    }

    fn print_everything(&self, address: SocketAddr) {
        let mut table = NameTable::default();
        let mut asks = vec![false; self.manifests.objects().len()];
        for report in self
            .objects
            .claimants()
            .filter_map(|object| self.engine.report(object))
        {
            table.add_report(&report);
            let key = key_of(&report.desired.object);
            if let Ok(at) = self
                .manifests
                .objects()
                .binary_search_by(|manifest| manifest.key.cmp(&key))
            {
                asks[at] = true;
            }
        }
        for (manifest, _) in self
            .manifests
            .objects()
            .iter()
            .zip(asks)
            .filter(|(_, asks)| !asks)
        {
            if let Some(why) = self.objects.why_idle(manifest) {
                table.add_idle(&manifest.key, why);
            }
        }
        let Some(apex) = self.zones.served().next() else {
            tracing::warn!(
                "the manifests hold no DNSZone, so every query is refused; add one with \
                 spec.domainName"
            );
            return print(&table, &format!("{}\n", table.summary()));
        };
        let host = if address.ip().is_unspecified() {
            [127, 0, 0, 1].into()
        } else {
            address.ip()
        };
        let question = table
            .example()
            .map_or_else(|| format!("{apex} SOA"), str::to_owned);
        print(
            &table,
            &format!(
                "{}\nTry: dig @{host} -p {} {question}\n",
                table.summary(),
                address.port()
            ),
        );
    }

    fn table_of(&self, objects: &[ObjectRef], changes: &Changes) -> NameTable {
        let mut table = NameTable::default();
        let mut edited: BTreeSet<_> = changes
            .applied
            .iter()
            .map(|manifest| &manifest.key)
            .collect();
        for object in objects {
            let key = key_of(object);
            edited.remove(&key);
            match self.engine.report(object) {
                Some(report) => table.add_report(&report),
                None => table.add_withdrawn(
                    &key,
                    self.manifests
                        .get(&key)
                        .and_then(|manifest| self.objects.why_idle(manifest)),
                ),
            }
        }
        for manifest in edited.into_iter().filter_map(|key| self.manifests.get(key)) {
            if let Some(why) = self.objects.why_idle(manifest) {
                table.add_idle(&manifest.key, why);
            }
        }
        table
    }
}

fn print(table: &NameTable, footer: &str) {
    let stdout = std::io::stdout();
    let parts = [
        table.render(logging::wants_colour(&stdout)),
        footer.to_owned(),
    ];
    for part in parts.iter().filter(|part| !part.is_empty()) {
        // DNS goes on being served after the reader of a pipe has left.
        let _ = write!(stdout.lock(), "\n{part}");
    }
}
