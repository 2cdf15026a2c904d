//! Any provider that speaks ExternalDNS's webhook protocol.

mod client;
mod endpoint;
mod listing;
mod style;
mod write;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use zonewright_core::ownership::TxtRegistry;
use zonewright_core::{
    Capabilities, ChangeGroup, Claim, DomainFilter, Name, Properties, RecordSet, RecordType,
    WantedSet,
};
use zonewright_http::{Egress, HttpOptions, TlsOptions};
use zonewright_provider::{
    ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails, async_trait,
};

use self::client::Client;
use self::endpoint::Endpoint;
use self::listing::{Key, Listings, key};
use self::style::Style;
use self::write::BatchWriter;
use zonewright_provider::sets;

/// The most calls in one try: a write of marks and two of records, each kind with four reads and
/// one to confirm a loss, and three that take back.
const CALLS_PER_TRY: u32 = 16;

#[derive(Clone, Debug)]
pub struct Config {
    pub url: String,
    /// For each call.
    pub timeout: Duration,
    pub max_body: usize,
    /// How long the provider may take to list what it has accepted.
    pub lag: Duration,
    /// How long a listing that has lost most of its records is taken for an outage.
    pub doubt: Duration,
    /// Types that the provider is known to list, beyond the usual ones and those that it is seen to
    /// list.
    pub more_types: Vec<RecordType>,
    /// 0 leaves it to the provider.
    pub default_ttl: u32,
    /// Where we stand in for ExternalDNS, its registry. Records are then worded and labelled as it
    /// would.
    pub external_dns: Option<TxtRegistry>,
    pub tls: TlsOptions,
    pub egress: Egress,
}

impl Config {
    pub fn new(url: impl Into<String>) -> Self {
        let HttpOptions {
            timeout,
            max_body,
            tls,
            egress,
            ..
        } = HttpOptions::default();

        Self {
            url: url.into(),
            timeout,
            max_body,
            lag: Duration::from_secs(3),
            doubt: Duration::from_secs(300),
            more_types: Vec::new(),
            default_ttl: Capabilities::basic().default_ttl,
            external_dns: None,
            tls,
            egress,
        }
    }
}

pub struct Webhook {
    client: Client,
    capabilities: Capabilities,
    lag: Duration,
    style: Style,
    listings: Listings,
    filter: OnceCell<DomainFilter>,
    /// Sets whose TTL or properties the provider lists otherwise than we wrote them, though
    /// `adjust` did not say so. While they are listed that way they are read as written, or they
    /// would be written again for ever.
    rewordings: Mutex<HashMap<Key, Rewording>>,
}

struct Rewording {
    written: (u32, Properties),
    listed: (u32, Properties),
}

fn settings(set: &RecordSet) -> (u32, Properties) {
    (set.ttl, set.properties.clone())
}

impl Webhook {
    /// Checks the settings, and calls nobody.
    pub fn new(config: Config) -> Result<Self> {
        let capabilities = Capabilities {
            partial_batches: true,
            adjusts: true,
            set_identifiers: true,
            star_inside_label: true,
            default_ttl: config.default_ttl,
            // Many providers make one call of their own for each change, all within our timeout.
            max_changes: 200,
            deadline: (config.timeout * CALLS_PER_TRY + config.lag * 2) * 2,
            ..Capabilities::basic()
        };

        Ok(Self {
            listings: Listings::new(config.more_types.clone(), config.doubt),
            lag: config.lag,
            style: Style::new(config.external_dns.clone()),
            client: Client::new(config)?,
            capabilities,
            filter: OnceCell::new(),
            rewordings: Mutex::default(),
        })
    }

    async fn filter(&self) -> Result<&DomainFilter> {
        self.filter
            .get_or_try_init(|| self.client.negotiate())
            .await
    }

    /// The reply is a plain list, so claims can be told apart only while no two are for one name.
    async fn adjust_distinct(
        &self,
        claims: &[&(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        let filter = self.filter().await?;
        let unlisted = |claim: &Claim| {
            claim
                .iter()
                .map(|set| set.rtype)
                .find(|rtype| !self.listings.may_send(*rtype))
        };
        let covered = claims
            .iter()
            .filter(|(name, claim)| filter.matches(name) && unlisted(claim).is_none());
        let mut asked = Vec::new();
        let mut quoted_names = HashSet::new();
        for (name, set) in
            covered.flat_map(|(name, claim)| claim.iter().map(move |set| (name, set)))
        {
            let endpoint = Endpoint::wanted(name, &for_webhooks(set))
                .spelled(self.style.bare(name, &set.values));
            quoted_names.extend(endpoint.is_quoted().then_some(name));
            asked.push(endpoint);
        }
        let mut given = HashMap::<Name, Vec<WantedSet>>::new();
        if !asked.is_empty() {
            for endpoint in self.client.adjust(&asked).await? {
                if endpoint.is_quoted() && !quoted_names.contains(&endpoint.name()) {
                    self.style.set_needs_quotes(true);
                }
                given
                    .entry(endpoint.name())
                    .or_default()
                    .push(endpoint.to_wanted());
            }
        }
        let outcome = |(name, claim): &&(Name, Claim)| match given
            .remove(name)
            .map(|sets| adjusted(name, claim, sets))
        {
            _ if !filter.matches(name) => {
                Err("the webhook's domain filter leaves this name out".into())
            }
            Some(adjusted) if !adjusted.is_empty() => Ok(adjusted),
            _ => Err(unlisted(claim).map_or_else(
                || {
                    "the webhook drops these records when it adjusts them; its log may say why"
                        .into()
                },
                not_known_to_be_listed,
            )),
        };
        Ok(claims.iter().map(outcome).collect())
    }

    /// A lone name whose bare text is refused is tried again in quotes. If that helps, all text
    /// gets them from then on.
    async fn write(&self, groups: &[ChangeGroup]) -> Result<Vec<RecordSet>> {
        let writer = BatchWriter {
            client: &self.client,
            listings: &self.listings,
            style: &self.style,
            filter: self.filter().await?,
            lag: self.lag,
        };
        let has_bare_text = matches!(groups, [only] if only.records.iter().any(|change| self.style.sends_bare(change)));
        match writer.apply(groups).await {
            Err(error) if error.kind == ErrorKind::Refused && has_bare_text => {
                self.style.set_needs_quotes(true);
                writer
                    .apply(groups)
                    .await
                    .inspect_err(|_| self.style.set_needs_quotes(false))
            }
            outcome => outcome,
        }
    }
}

fn not_known_to_be_listed(rtype: RecordType) -> String {
    format!(
        "the webhook has listed no {rtype} record, and one that it hides could never be deleted; \
         if it does list them, add one {rtype} record at another name in the provider's console, \
         and restart zonewright"
    )
}

/// Drops the properties that are meant for other providers, as ExternalDNS does. Cloudflare's stay,
/// since a sidecar is the way to its features that we lack.
fn for_webhooks(set: &WantedSet) -> WantedSet {
    let properties = set.properties.iter().filter(|(key, _)| {
        !key.contains('/') || key.starts_with("webhook/") || key.contains("/cloudflare-")
    });
    WantedSet {
        properties: properties.collect(),
        ..set.clone()
    }
}

/// Labels, pooling and routing are ours, whatever comes back.
fn adjusted(name: &Name, claim: &Claim, mut given: Vec<WantedSet>) -> Claim {
    given.retain(|set| !set.values.is_empty());
    if given.len() < claim.len() && !given.is_empty() {
        tracing::warn!(%name, "the webhook drops some of this name's record sets; the others are published");
    }
    let ours = |set: WantedSet| match claim
        .iter()
        .find(|asked| asked.key() == set.key())
        .or(claim.first())
    {
        Some(asked) => WantedSet {
            labels: asked.labels.clone(),
            pooled: asked.pooled,
            routing: asked.routing.clone(),
            ..set
        },
        None => set,
    };
    given.into_iter().map(ours).collect()
}

#[async_trait]
impl Provider for Webhook {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        self.client
            .negotiate()
            .await
            .map(|_| vec![sets::root_zone()])
    }

    async fn domain_filter(&self) -> Result<Option<DomainFilter>> {
        self.filter().await.cloned().map(Some)
    }

    async fn read(&self, _zone: &Zone) -> Result<Snapshot> {
        // Otherwise any server that answers `[]` would pass for an empty zone.
        let filter = self.filter().await?;
        let mut sets = self.listings.read(&self.client, filter).await?;
        let rewordings = self.rewordings.lock();
        for set in &mut sets {
            if let Some(rewording) = rewordings
                .get(&key(set))
                .filter(|rewording| rewording.listed == settings(set))
            {
                (set.ttl, set.properties) = rewording.written.clone();
            }
        }
        Ok(Snapshot {
            sets,
            version: None,
        })
    }

    async fn adjust(
        &self,
        _zone: &Zone,
        claims: &[(Name, Claim)],
    ) -> Result<Vec<Result<Claim, String>>> {
        let mut rounds = Vec::<Vec<usize>>::new();
        let mut repeats = HashMap::<&Name, usize>::new();
        for (index, (name, _)) in claims.iter().enumerate() {
            let round = repeats.entry(name).or_default();
            rounds.resize_with(rounds.len().max(*round + 1), Vec::new);
            rounds[*round].push(index);
            *round += 1;
        }
        let mut results = Vec::new();
        for round in rounds {
            let distinct: Vec<_> = round.iter().map(|index| &claims[*index]).collect();
            results.extend(
                round
                    .into_iter()
                    .zip(self.adjust_distinct(&distinct).await?),
            );
        }
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    async fn apply(
        &self,
        _zone: &Zone,
        groups: &[ChangeGroup],
        _seen: Option<&Version>,
    ) -> Result<Receipt> {
        let mut stored = self.write(groups).await?;
        let written: HashMap<_, _> = sets::changes(groups)
            .map(|change| (key(change.set()), settings(change.set())))
            .collect();
        let mut rewordings = self.rewordings.lock();
        rewordings.retain(|key, _| !written.contains_key(key));
        for set in &mut stored {
            if let Some(written) = written
                .get(&key(set))
                .filter(|written| **written != settings(set))
            {
                rewordings.insert(
                    key(set),
                    Rewording {
                        written: written.clone(),
                        listed: settings(set),
                    },
                );
                (set.ttl, set.properties) = written.clone();
            }
        }
        Ok(Receipt {
            stored,
            ..Receipt::default()
        })
    }

    async fn describe_zone(&self, _zone: &Zone) -> Result<ZoneDetails> {
        Ok(ZoneDetails::default())
    }
}
