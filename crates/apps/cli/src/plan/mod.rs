//! `zonewright plan`: the changes that are due, with or without manifests laid over the cluster.

pub(crate) mod copies;
mod draw;
pub(crate) mod zone;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;
use zonewright_core::ownership::Mark;
use zonewright_core::{
    Change, ChangeGroup, HoldCause, Intent, Name, RecordSet, RecordType, Served, Severity, ZoneId,
};
use zonewright_engine::Braked;
use zonewright_status::{Row, still_wanted};
use zonewright_zones::preview::DELEGATION_KIND;

use crate::cluster::{ClusterClient, Options};
use crate::installation::{Installation, Overrides};
use crate::preview::{Overlay, Preview, PreviewZone, ZoneAccess};

const EXAMPLES: &str = "\
Writes nothing. Exits with 0 if no record would change, 2 if some would, and 1 on an error or an \
                        incomplete plan.

Examples:
  zonewright plan
  zonewright plan -f deploy/
  helm template shop ./chart | zonewright plan -n shop -f -";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file or folder of manifests to lay over the cluster, or - for stdin; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// Let new or changed DNSProviders in the manifests use the cluster's Secrets and your ambient
    /// credentials
    #[arg(long, requires = "paths")]
    trust_providers: bool,
    /// Also delete the objects that match -l and that the manifests lack, as kubectl apply does
    #[arg(long, requires_all = ["paths", "selector"])]
    prune: bool,
    /// The labels of the objects that --prune may delete
    #[arg(short = 'l', long, requires = "prune")]
    selector: Option<zonewright_index::Selector>,
    #[command(flatten)]
    pub(crate) options: Options,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Plan {
    /// Those with something to show.
    zones: Vec<ZonePlan>,
    /// What would still differ between the providers of one zone.
    differences: Vec<copies::Difference>,
    /// The names that would not be published as asked.
    unpublished: Vec<Row>,
    /// Why the plan is incomplete.
    errors: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ZonePlan {
    zone: ZoneId,
    domain: Name,
    /// The zone itself would be created.
    create: bool,
    observe_only: bool,
    /// The fields of the DNSZone that change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    settings: Vec<String>,
    changes: Vec<RecordChange>,
    /// The names that it begins to delegate.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    delegates: BTreeSet<Name>,
    /// The names that stop resolving for that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hidden: Vec<Name>,
    /// The names that stop resolving, since their target goes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dangling: Vec<Name>,
    /// Names whose ownership record alone changes, as in an adoption.
    ownership_only: Vec<Name>,
    braked: Option<Braked>,
    /// The braked names that are still wanted, each with an object that asks for it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    still_wanted: BTreeMap<Name, String>,
}

#[derive(Serialize)]
struct RecordChange {
    action: Action,
    name: Name,
    r#type: RecordType,
    before: Option<Contents>,
    after: Option<Contents>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Create,
    Update,
    Delete,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Contents {
    ttl: u32,
    values: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    properties: BTreeMap<String, String>,
}

pub async fn run(args: Args, colour: bool) -> anyhow::Result<ExitCode> {
    let cluster = args.options.connect().await?;
    let mut overlay = Overlay::read(&args.paths, cluster.default_namespace())?;
    overlay.trusts_providers = args.trust_providers;
    overlay.prune = args.selector.filter(|_| args.prune);
    let installation = Installation::find(&cluster, &args.overrides)
        .await?
        .with_known_owner()?;
    let preview = Preview::take(&cluster, &installation, &overlay, None).await?;
    let mut plan = Plan {
        notes: installation.notes,
        ..Plan::default()
    };
    plan.add_zones(&preview, &cluster);
    plan.add_unpublished(&preview, &cluster, &overlay);
    plan.add_limits(&preview, &cluster, &overlay);
    match args.options.output {
        crate::terminal::Format::Markdown => crate::terminal::print(&plan.markdown())?,
        _ => args
            .options
            .terminal(colour)
            .show(&plan, |text| plan.draw(text))?,
    }
    let has_changes = plan.applied().any(|zone| {
        zone.create
            || zone.braked.is_some()
            || !zone.changes.is_empty()
            || !zone.delegates.is_empty()
    }) || plan.zones.iter().any(|zone| !zone.settings.is_empty())
        || !plan.differences.is_empty();
    Ok(if plan.errors.is_empty() {
        crate::exit_code(has_changes)
    } else {
        ExitCode::FAILURE
    })
}

/// The part of a plan that `-n` asks for.
struct Scope<'a> {
    namespace: Option<&'a str>,
    /// What the namespace asks for, or did before the overlay.
    asked: HashSet<&'a Name>,
}

impl<'a> Scope<'a> {
    fn new(preview: &'a Preview, cluster: &'a ClusterClient) -> Self {
        let all_desired = preview
            .desired
            .iter()
            .filter(|desired| cluster.covers(&desired.object.namespace));
        let asked = all_desired
            .flat_map(|desired| &desired.intents)
            .map(|(name, _)| name)
            .collect();
        Self {
            namespace: cluster.namespace.as_deref(),
            asked,
        }
    }

    fn has_zone(&self, zone: &PreviewZone) -> bool {
        self.namespace.is_none_or(|only| {
            only == zone.object.home() || self.asked.iter().any(|name| name.is_within(zone.apex()))
        })
    }

    fn has(&self, zone: &PreviewZone, group: &ChangeGroup) -> bool {
        let mut holders = group
            .in_order()
            .filter_map(Change::before)
            .flat_map(Mark::read_all)
            .filter_map(|mark| mark.holder);
        self.namespace.is_none_or(|only| {
            only == zone.object.home()
                || self.asked.contains(&group.name)
                || holders.any(|holder| holder.is_in(only))
        })
    }
}

impl Plan {
    fn add_zones(&mut self, preview: &Preview, cluster: &ClusterClient) {
        let scope = Scope::new(preview, cluster);
        let mut planned = BTreeMap::<_, Vec<_>>::new();
        for (zone, group) in preview.engine.replan_due() {
            planned.entry(zone).or_default().push(group);
        }
        let zones: Vec<_> = preview
            .zones
            .iter()
            .filter(|zone| scope.has_zone(zone))
            .collect();
        let (differences, unread) = copies::differences(preview, &zones, &planned);
        self.differences = differences;
        let coming = planned.iter().flat_map(|(id, groups)| {
            let apex = preview.zone(id).map(PreviewZone::apex);
            groups
                .iter()
                .filter_map(move |group| Some((apex?.clone(), group.name.clone())))
        });
        let coming: BTreeSet<_> = coming.collect();
        self.notes.extend(unread.iter().map(|id| {
            format!(
                "DNSZone {id} cannot be listed, so it is not compared with its other providers."
            )
        }));
        for zone in zones {
            if let Some(error) = preview.read_error(zone) {
                self.errors.push(format!(
                    "DNSZone {} cannot be planned: {}",
                    zone.id(),
                    error.message
                ));
                continue;
            }
            let mut groups = planned.remove(zone.id()).unwrap_or_default();
            groups.retain(|group| scope.has(zone, group));
            groups.sort_by(|one, other| one.name.cmp(&other.name));
            let braked = preview
                .engine
                .zone_report(zone.id())
                .and_then(|report| report.braked);
            let still_wanted = braked.as_ref().map(|braked| {
                let waiting: BTreeSet<_> = braked.names.iter().collect();
                still_wanted(&preview.engine.reports(), zone.id(), |name| {
                    waiting.contains(name)
                })
            });
            let create = matches!(zone.access, ZoneAccess::ToBeCreated);
            let settings = preview
                .zone_edits
                .get(zone.id())
                .cloned()
                .unwrap_or_default();
            let name_servers =
                zone::name_servers(preview, zone).filter(|_| cluster.covers(zone.object.home()));
            let delegates = zone::new_cuts(preview, zone, &groups);
            let is_zone_changed =
                create || name_servers.is_some() || !settings.is_empty() || !delegates.is_empty();
            if is_zone_changed || braked.is_some() || !groups.is_empty() {
                self.zones.push(ZonePlan {
                    zone: zone.id().clone(),
                    domain: zone.apex().clone(),
                    create,
                    observe_only: zone.setup.observe_only,
                    settings,
                    dangling: zone::left_dangling(preview, zone, &groups),
                    hidden: zone::hidden(preview, zone, &delegates, &coming),
                    delegates,
                    changes: name_servers
                        .iter()
                        .chain(groups.iter().flat_map(|group| &group.records))
                        .map(RecordChange::new)
                        .collect(),
                    ownership_only: groups
                        .into_iter()
                        .filter(|one| one.records.is_empty())
                        .map(|one| one.name)
                        .collect(),
                    braked,
                    still_wanted: still_wanted.unwrap_or_default(),
                });
            }
        }
        self.zones
            .sort_by(|one, other| (&one.domain, &one.zone).cmp(&(&other.domain, &other.zone)));
    }

    fn add_unpublished(&mut self, preview: &Preview, cluster: &ClusterClient, overlay: &Overlay) {
        // An object is there twice if a manifest changes what it asks for, as that of its class
        // can.
        let mut seen = HashSet::new();
        let changed: HashSet<_> = preview
            .desired
            .iter()
            .map(|desired| &desired.object)
            .filter(|object| !seen.insert(*object))
            .collect();
        let unread: HashSet<_> = preview
            .zones
            .iter()
            .filter(|zone| preview.read_error(zone).is_some())
            .map(PreviewZone::id)
            .collect();
        for report in preview
            .engine
            .reports()
            .iter()
            .filter(|report| cluster.covers(&report.desired.object.namespace))
        {
            let object = &report.desired.object;
            let is_proposed = overlay.contains(object) || changed.contains(object);
            for named in report.names.iter().filter(|named| {
                named
                    .zone
                    .as_ref()
                    .is_none_or(|zone| !unread.contains(zone))
            }) {
                let hold = match report.desired.intent(&Name::from_stored(&named.name)) {
                    Some(Intent::Hold(hold)) => Some(hold.cause),
                    Some(Intent::Publish(_)) => None,
                    None => report.desired.hold_on_unlisted().map(|hold| hold.cause),
                };
                let is_shown = match named.outcome.severity() {
                    // Glue is worked out by the operator alone.
                    _ if *object.kind == DELEGATION_KIND && hold == Some(HoldCause::Unreadable) => {
                        false
                    }
                    Severity::Failed | Severity::Held => true,
                    Severity::Waiting => hold.is_some(),
                    Severity::NotCounted => is_proposed,
                    Severity::Done => false,
                };
                if is_proposed
                    && (named.outcome.severity() == Severity::Failed
                        || hold == Some(HoldCause::Invalid))
                {
                    self.errors.push(format!(
                        "{object}: {}: {}",
                        named.name, named.outcome.message
                    ));
                } else if is_shown {
                    let row = Row::new(
                        named.name.clone(),
                        object.to_string(),
                        named.zone.clone(),
                        zonewright_status::Verdict::of(&named.outcome, &Served::Off, hold),
                    );
                    self.unpublished.push(row);
                }
            }
            if let Some(hold) = report
                .desired
                .hold_all
                .as_ref()
                .filter(|_| is_proposed && report.names.is_empty())
            {
                let said = if hold.cause == HoldCause::Invalid {
                    &mut self.errors
                } else {
                    &mut self.notes
                };
                said.push(format!("{object}: {}", hold.message));
            }
        }
        self.unpublished.sort_unstable();
    }

    fn add_limits(&mut self, preview: &Preview, cluster: &ClusterClient, overlay: &Overlay) {
        let is_enough = |list: &Result<crate::listing::Listing, zonewright_kube::ApiError>| {
            list.as_ref().map_or_else(
                |error| error.kind == zonewright_kube::ApiErrorKind::Absent,
                |_| true,
            )
        };
        let sees_enough =
            cluster.namespace.is_some() && preview.objects.lists.values().all(is_enough);
        let remarks = if sees_enough {
            &mut self.notes
        } else {
            &mut self.errors
        };
        remarks.extend(preview.objects.blind_spot());
        self.errors
            .extend((!preview.sees_every_zone).then(|| "Not every DNSZone can be read.".into()));
        self.errors.extend(overlay.mistyped(&preview.objects.index));
        self.notes.extend(
            preview
                .objects
                .pruned
                .iter()
                .map(|object| format!("{object} would be pruned.")),
        );
        for kind in &preview.unevaluated {
            self.notes.push(format!(
                "Only the operator evaluates {kind} objects, so their names are left as they are."
            ));
        }
        for manifest in overlay.unevaluated() {
            self.notes.push(format!(
                "{} {} is left out, since only the operator evaluates it.",
                manifest.key.kind, manifest.key.name
            ));
        }
    }

    fn applied(&self) -> impl Iterator<Item = &ZonePlan> {
        self.zones.iter().filter(|zone| !zone.observe_only)
    }
}

impl RecordChange {
    fn new(change: &Change) -> Self {
        let action = match change {
            Change::Create(_) => Action::Create,
            Change::Update { .. } => Action::Update,
            Change::Delete(_) => Action::Delete,
        };
        let before = change.before().map(Contents::new);
        let after = change.after().map(Contents::new);
        Self {
            action,
            name: change.set().name.clone(),
            r#type: change.set().rtype,
            before,
            after,
        }
    }
}

impl Contents {
    fn new(set: &RecordSet) -> Self {
        let properties = set
            .properties
            .iter()
            .chain(set.set_id.as_deref().map(|id| ("set-identifier", id)));
        let properties = properties
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        Self {
            ttl: set.ttl,
            values: set.values.iter().map(ToString::to_string).collect(),
            properties,
        }
    }
}
