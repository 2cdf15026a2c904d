//! Keeps this replica's Lease, and the leader's if it can get it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use zonewright_core::Name;

use super::claim::{Claim, Statement};
use super::roll::{self, DURATION, LeaseApi, Roll, STATEMENT, in_time};
use super::share::{Share, Standing};
use super::ties::{Bonds, Ties};
use crate::announcement::{ANNOTATION, Announcement, LEASE};
use zonewright_runtime::{Leader, Result};

/// A holder stops this long after its last renewal, which leaves its last calls time to land.
const TENURE: Duration = Duration::from_secs(9);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// While other replicas are alive. It is most of the time that a handover takes.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// While zones are changing hands.
const LOOK_SOON: Duration = Duration::from_millis(150);
/// Ties are undone only this often, so that an object that comes and goes cannot keep zones on the move.
const TIES_LAST: Duration = Duration::from_secs(600);
/// The annotation on the leader's Lease.
const TIES: &str = "zonewright.dev/ties";

/// What the election needs to know of the cluster.
pub trait Host {
    /// Returns when the caches are whole.
    async fn opened(&self);
    /// Changes when the bonds may have.
    fn revision(&self) -> u64;
    fn bonds(&self) -> Bonds;
    fn wishes(&self) -> BTreeSet<[String; 2]>;
}

pub struct Election<A> {
    api: A,
    share: Arc<Share>,
    namespace: String,
    identity: String,
    own_lease: String,
    announcement: Option<String>,
    roll: Roll,
    leads_until: watch::Sender<Option<Instant>>,
    /// As on the leader's Lease.
    ties: Arc<Ties>,
    /// The revision and the wishes that we last made them from.
    tied_for: Option<(u64, BTreeSet<[String; 2]>)>,
    untie_at: Instant,
    /// What we last tried to state, and whether our Lease is known to have it.
    stated: Option<(Statement, bool)>,
    renew_at: Instant,
}

impl<A: LeaseApi> Election<A> {
    pub fn new(api: A, share: Arc<Share>, namespace: &str, pod: &str, announcement: Option<&Announcement>) -> Self {
        let suffix = format!("{:016x}", fastrand::u64(..));
        Self {
            api,
            share,
            namespace: namespace.to_owned(),
            identity: format!("{pod}_{suffix}"),
            own_lease: format!("{LEASE}-{suffix}"),
            announcement: announcement.and_then(|announcement| serde_json::to_string(announcement).ok()),
            roll: Roll::new(),
            leads_until: watch::Sender::new(None),
            ties: Arc::default(),
            tied_for: None,
            untie_at: Instant::now() + TIES_LAST,
            stated: None,
            renew_at: Instant::now(),
        }
    }

    pub fn leader(&self) -> Leader {
        Leader(self.leads_until.subscribe())
    }

    /// Takes part until the future is dropped.
    pub async fn campaign(&mut self, host: &impl Host) {
        // A replica that cannot read the cluster must not keep zones from one that can. It only starts the clock on
        // the Leases of the dead.
        let watch = async {
            loop {
                let _ = self.roll.call(&self.api, &self.namespace).await;
                sleep(RENEW_EVERY).await;
            }
        };
        tokio::select! {
            biased;
            () = host.opened() => {}
            () = watch => {}
        }
        let mut complained = false;
        loop {
            let round = self.round(host).await;
            if let Some(error) = round.as_ref().err().filter(|error| !error.has_code(409) && !complained) {
                tracing::warn!("cannot hold a Lease in {}, without which nothing is written: {error}", self.namespace);
            }
            complained = round.is_err();
            if !self.leader().is_leading() {
                self.lead_until(None);
            }
            let until_due = self.renew_at.saturating_duration_since(Instant::now());
            sleep(round.map_or(LOOK_EVERY, |pause| pause.min(until_due))).await;
        }
    }

    /// While the engine finishes its last writes, gives up all but their zones. Runs until the future is dropped.
    pub async fn withdraw(&mut self) {
        self.lead_until(None);
        self.share.leave();
        loop {
            sleep(LOOK_SOON).await;
            let round = async {
                self.release(LEASE).await?;
                let finishing = self.share.finishing().unwrap_or_default();
                let statement = Statement { is_leaving: true, finishing, ..Statement::default() };
                if self.renew_at <= Instant::now() || self.stated != Some((statement.clone(), true)) {
                    self.state(statement).await?;
                }
                Result::<()>::Ok(())
            };
            let _ = round.await;
        }
    }

    /// Stops writing, and lets the other replicas take over at once.
    pub async fn resign(&mut self) {
        self.lead_until(None);
        self.share.renew(None);
        let release = async {
            self.release(LEASE).await?;
            self.release(&self.own_lease.clone()).await
        };
        if in_time(release).await.is_err() {
            tracing::warn!("cannot release our Leases in {}; they run out within {DURATION:?}", self.namespace);
        }
    }

    async fn release(&mut self, name: &str) -> Result<()> {
        loop {
            self.roll.call(&self.api, &self.namespace).await?;
            let ours = self.roll.listed(name).filter(|lease| roll::holder(lease) == Some(&self.identity));
            let Some(mut lease) = ours.cloned() else { return Ok(()) };
            lease.spec.get_or_insert_default().holder_identity = None;
            match in_time(self.api.put(&lease)).await {
                // A renewal that was cut short has landed since.
                Err(error) if error.has_code(409) => {}
                released => return released.map(drop),
            }
        }
    }

    /// Returns how long to pause.
    async fn round(&mut self, host: &impl Host) -> Result<Duration> {
        self.roll.call(&self.api, &self.namespace).await?;
        let (mut among, mut rivals, mut wishes) =
            (BTreeSet::from([self.identity.clone()]), Vec::new(), BTreeSet::new());
        for (replica, text) in self.roll.replicas().filter(|(replica, _)| *replica != self.identity) {
            let mut statement: Statement = serde_json::from_str(text).unwrap_or_default();
            wishes.append(&mut statement.wishes);
            among.extend((!statement.is_leaving).then(|| replica.to_owned()));
            rivals.push(statement);
        }
        let (is_alone, is_due) = (among.len() == 1, self.renew_at <= Instant::now());
        // Side by side, so that both Leases outlast an API server that takes seconds for each call.
        let known = self.stated.as_ref().filter(|(_, is_known)| is_due && *is_known);
        let renewal = known.map(|(stated, _)| self.own(stated)).transpose()?;
        let (api, sent) = (self.api.clone(), Instant::now());
        let renew = OptionFuture::from(renewal.as_ref().map(|lease| in_time(api.put(lease))));
        let (led, renewed) = tokio::join!(self.lead(host, is_alone, wishes, is_due), renew);
        let (replica, leads) = (self.identity.clone(), self.leader().is_leading());
        let claim = Claim { replica, among, leads, ties: self.ties.digest.clone() };

        let is_stated = self.share.is_covered()
            && self.roll.listed(&self.own_lease).is_some()
            && self.stated.as_ref().is_some_and(|(stated, is_known)| *is_known && stated.claim == claim);
        let agrees = |rival: &Statement| {
            (&rival.claim.among, &rival.claim.ties) == (&claim.among, &claim.ties) && rival.finishing.is_empty()
        };
        let is_settled = is_stated && rivals.iter().all(agrees);
        self.share.stand(Standing {
            claim: claim.clone(),
            ties: self.ties.clone(),
            rivals: is_stated.then_some(rivals),
        });

        // Only now: a renewal that ends a lapse must be followed by a listing before it grants anything.
        let is_renewed = renewed.transpose()?.map(|stored| self.note_renewal(stored, sent)).is_some();

        let wishes = match &self.stated {
            _ if leads => BTreeSet::new(),
            // Finding them takes a look at every link, and the leader seldom needs them.
            Some((stated, _)) if !is_due => stated.wishes.clone(),
            _ => host.wishes(),
        };
        let statement = match (self.share.finishing(), &self.stated) {
            (None, Some((stated, _))) => stated.clone(),
            (finishing, _) => Statement { claim, is_leaving: false, finishing: finishing.unwrap_or_default(), wishes },
        };
        let (is_news, is_finishing) =
            (self.stated.as_ref().is_none_or(|(stated, _)| *stated != statement), !statement.finishing.is_empty());
        if is_news || (!is_renewed && (is_due || !is_stated)) {
            self.state(statement).await?;
        }
        led?;
        if let Some(spent) = self.roll.spent().next().filter(|_| leads && is_stated) {
            let _ = in_time(self.api.remove(spent))
                .await
                .inspect_err(|error| tracing::debug!("a spent Lease stays: {error}"));
        }
        Ok(match () {
            () if is_news => Duration::ZERO,
            () if is_finishing || !is_settled => LOOK_SOON,
            () if is_alone && leads => RENEW_EVERY,
            () => LOOK_EVERY,
        })
    }

    /// Renews our own Lease.
    async fn state(&mut self, statement: Statement) -> Result<()> {
        let (lease, sent) = (self.own(&statement)?, Instant::now());
        self.stated = Some((statement.clone(), false));
        let stored = in_time(self.api.put(&lease)).await?;
        self.stated = Some((statement, true));
        self.note_renewal(stored, sent);
        Ok(())
    }

    fn own(&self, statement: &Statement) -> Result<Lease> {
        Ok(self.held(&self.own_lease, [(STATEMENT, serde_json::to_string(statement)?)]))
    }

    fn note_renewal(&mut self, stored: Lease, sent: Instant) {
        self.roll.note(stored);
        self.renew_at = sent + RENEW_EVERY;
        self.share.renew(Some(sent + TENURE));
    }

    /// Takes or renews the leader's Lease, or else only learns the ties from it.
    async fn lead(
        &mut self,
        host: &impl Host,
        is_alone: bool,
        wishes: BTreeSet<[String; 2]>,
        is_due: bool,
    ) -> Result<()> {
        let listed = self.roll.listed(LEASE).and_then(|lease| lease.annotations().get(TIES));
        if let Some(text) = listed.filter(|text| **text != self.ties.text) {
            (self.ties, self.tied_for) = (Arc::new(Ties::parse(text)), None);
        }
        let now = Instant::now();
        let is_taken = self.roll.holder(LEASE).is_some_and(|holder| holder != self.identity);
        if is_taken || is_alone {
            (self.tied_for, self.untie_at) = (None, now + TIES_LAST);
        }
        if is_taken {
            self.lead_until(None);
            return Ok(());
        }
        let (basis, unties) = ((host.revision(), wishes), self.untie_at <= now);
        let ties = if is_alone {
            Arc::default()
        } else if unties || self.tied_for.as_ref() != Some(&basis) {
            let mut bonds = host.bonds();
            bonds
                .together
                .extend(basis.1.iter().map(|pair| pair.iter().map(|domain| Name::from_stored(domain)).collect()));
            Arc::new(Ties::new(&bonds, &*if unties { Arc::default() } else { self.ties.clone() }))
        } else {
            self.ties.clone()
        };
        let is_fresh = self.leads_until.borrow().is_some_and(|until| now + TENURE < until + RENEW_EVERY);
        if is_due || !is_fresh || ties != self.ties {
            let announcement = self.announcement.clone().map(|text| (ANNOTATION, text));
            let lease = self.held(LEASE, [(TIES, ties.text.clone())].into_iter().chain(announcement));
            match in_time(self.api.put(&lease)).await {
                // Another replica was quicker.
                Err(error) if error.has_code(409) => return Ok(()),
                stored => self.roll.note(stored?),
            }
            self.lead_until(Some(now + TENURE));
        }
        (self.ties, self.tied_for) = (ties, (!is_alone).then_some(basis));
        if unties {
            self.untie_at = now + TIES_LAST;
        }
        Ok(())
    }

    fn lead_until(&self, until: Option<Instant>) {
        let is_new_term = until.is_some() && !self.leader().is_leading();
        self.leads_until.send_if_modified(|old| {
            if is_new_term {
                tracing::info!(identity = self.identity, "leading");
            } else if until.is_none() && old.is_some() {
                tracing::info!(identity = self.identity, "stepping down");
            }
            *old = until;
            is_new_term
        });
    }

    /// The Lease as last listed, renewed in our name.
    fn held(&self, name: &str, annotations: impl IntoIterator<Item = (&'static str, String)>) -> Lease {
        let mut lease = self.roll.listed(name).cloned().unwrap_or_default();
        (lease.metadata.namespace, lease.metadata.name) = (Some(self.namespace.clone()), Some(name.to_owned()));
        lease.annotations_mut().extend(annotations.into_iter().map(|(key, value)| (key.to_owned(), value)));
        let (spec, now) = (lease.spec.get_or_insert_default(), Some(MicroTime(jiff::Timestamp::now())));
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        lease
    }
}
