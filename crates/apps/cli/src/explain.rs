//! `zonewright explain`: one hostname's trace, from what can be seen here and else from what the
//! operator recorded.

use std::process::ExitCode;

use futures::future::join_all;
use serde_json::json;
use zonewright_api::hostname::HostnameState;
use zonewright_core::HoldCause;
use zonewright_core::{
    Change, ChangeGroup, Intent, Name, Outcome, Reason, Served, Severity, ZoneId,
};
use zonewright_index::Idle;
use zonewright_status::trace::{Claimant, Diagnosis, IdleObject, Line, StoredSet};
use zonewright_status::{Grade, Text, Trace};

use crate::cluster::{ClusterClient, Options};
use crate::installation::{Installation, Overrides};
use crate::listing::ObjectName;
use crate::object_status::{self, ObjectStatus};
use crate::preview::{ListedObjects, ONLY_THE_OPERATOR, Overlay, Preview, ZoneAccess};
use crate::servers;
use crate::terminal::progress;

const EXAMPLES: &str = "\
Exits with 0 if the name works, 2 if it does not, and 1 on an error.

Examples:
  zonewright explain www.example.com
  kubectl zonewright explain -n shop '*.shop.example.com'
  zonewright explain www.example.com -o json | jq -r .diagnosis.remedy";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A hostname, or a URL that has it
    #[arg(value_parser = parse_hostname)]
    name: Name,
    #[command(flatten)]
    pub(crate) options: Options,
    #[command(flatten)]
    overrides: Overrides,
}

fn parse_hostname(text: &str) -> Result<Name, zonewright_core::NameError> {
    let host = text
        .split_once("://")
        .and_then(|(_, rest)| rest.split(['/', ':', '?', '#']).next());
    Name::parse(host.unwrap_or(text).trim())
}

pub async fn run(args: Args, colour: bool) -> anyhow::Result<ExitCode> {
    let cluster = args.options.connect().await?;
    let installation = Installation::find(&cluster, &args.overrides).await?;
    let preview = Preview::take(
        &cluster,
        &installation,
        &Overlay::default(),
        Some(&args.name),
    )
    .await?;
    let mut trace = Trace::gather(&preview.engine, &preview.engine.reports(), &args.name);
    trace.notes.extend(
        installation
            .notes
            .iter()
            .cloned()
            .chain(preview.objects.blind_spot()),
    );
    describe_zones(&mut trace, &preview);
    let reported = reported_states(&cluster, &trace.name).await;
    settle_outcomes(&mut trace, &preview, reported);
    trace.idle_objects = idle_objects(&trace, &preview.objects, &cluster);
    progress("Asking the name servers");
    ask_servers(&mut trace, &preview).await;

    let mut diagnosis = trace.diagnosis();
    if installation.operator.is_absent() {
        trace
            .notes
            .push("The operator is not running, so nothing is kept up to date.".into());
        if diagnosis.grade == Grade::Waiting
            && diagnosis.stage == Some(zonewright_status::trace::Stage::Provider)
        {
            diagnosis.remedy = Some(
                "Start the operator. `zonewright doctor` may say why it is not running.".into(),
            );
        }
    }
    let mut json = json!(trace);
    json["diagnosis"] = json!(diagnosis);
    args.options
        .terminal(colour)
        .show(&json, |text| draw(text, &trace, &diagnosis))?;
    Ok(crate::exit_code(diagnosis.grade != Grade::Good))
}

/// A copy or a stand-in is not what the provider stores.
fn describe_zones(trace: &mut Trace, preview: &Preview) {
    for traced in &mut trace.zones {
        let Some(zone) = preview.zone(&traced.id) else {
            continue;
        };
        traced.provider = Some(zone.provider.clone());
        traced.read_error = preview.read_error(zone);
        let why = match zone.access {
            ZoneAccess::InsideOperator => "only the operator can read this zone",
            ZoneAccess::ToBeCreated => "the zone has not been created yet",
            ZoneAccess::Provider(_) | ZoneAccess::Blocked(_) => {
                traced.stored = preview
                    .records(zone, &trace.name)
                    .map(|sets| sets.into_iter().map(StoredSet::from).collect());
                continue;
            }
        };
        traced.stored = None;
        traced.read_error = Some(Outcome::new(Reason::Pending, why));
    }
}

/// With each object. Without the right to read them there are none.
async fn reported_states(cluster: &ClusterClient, name: &Name) -> Vec<(String, HostnameState)> {
    let (listings, _) = object_status::list(cluster).await.unwrap_or_default();
    let items = listings.iter().flat_map(|(_, listing)| &listing.items);
    let objects = items
        .filter(|item| item.get().contains(name.as_str()))
        .map(|item| ObjectStatus::read(item));
    let of_name = |ObjectStatus { object, states, .. }| {
        Some((
            object,
            states
                .into_iter()
                .find(|state| state.hostname == name.as_str())?,
        ))
    };
    objects.filter_map(of_name).collect()
}

/// The dry run knows what is due. The operator knows what the provider refused, and what cannot be
/// seen from here.
fn settle_outcomes(
    trace: &mut Trace,
    preview: &Preview,
    mut reported: Vec<(String, HostnameState)>,
) {
    let planned = preview.engine.replan_due();
    let mut uses_status = false;
    // Only the operator knows the health of the values, and of the other clusters.
    let has_routing = |intent: &Intent| matches!(intent, Intent::Publish(claim) if claim.iter().any(|set| set.routing.is_some()));
    let is_steered = preview
        .desired
        .iter()
        .filter_map(|desired| desired.intent(&trace.name))
        .any(has_routing);
    let was_read = |id: &ZoneId| {
        trace
            .zones
            .iter()
            .any(|zone| zone.id == *id && zone.read_error.is_none())
    };
    for claimant in &mut trace.claimants {
        let state = reported
            .extract_if(.., |(object, _)| *object == claimant.object)
            .last()
            .map(|(_, state)| state);
        let is_out_of_sight = claimant.hold_cause == Some(HoldCause::Unreadable)
            && preview.objects.blind_spot().is_some();
        let lacks_address = state.is_some()
            && claimant
                .hold
                .as_ref()
                .is_some_and(|hold| is_out_of_sight || hold.contains(ONLY_THE_OPERATOR));
        if lacks_address {
            claimant.hold = None;
        }
        // Without its class or its Namespace, an object's zones are not known.
        let is_unplaced =
            claimant.outcome.reason != Reason::Programmed && preview.objects.lacks_parents();
        let is_left_to_operator = lacks_address || (state.is_some() && (is_steered || is_unplaced));
        let is_seen = !is_left_to_operator
            && preview.sees_every_zone
            && claimant.zone.as_ref().is_none_or(was_read);
        let due = planned
            .iter()
            .find(|(zone, group)| Some(zone) == claimant.zone.as_ref() && group.name == trace.name);
        match (state, due) {
            (Some(state), _) if !is_seen => {
                claimant.outcome = state.outcome;
                claimant.served = state.served;
                uses_status = true;
                claimant.zone = state.zone.or(claimant.zone.take());
            }
            (None, _)
                if !is_seen
                    && (claimant.outcome.reason == Reason::Programmed
                        || !preview.sees_every_zone) =>
            {
                let message =
                    "the operator has not reported on it, and its zone cannot be read from here";
                claimant.outcome = Outcome::new(Reason::Pending, message);
            }
            (state, Some((zone, group))) if claimant.outcome.reason == Reason::Pending => {
                let is_observed = preview
                    .zone(zone)
                    .is_some_and(|zone| zone.setup.observe_only);
                let refusal = state
                    .map(|state| state.outcome)
                    .filter(is_from_the_provider);
                claimant.outcome = refusal.unwrap_or_else(|| {
                    if is_observed {
                        claimant.outcome.clone()
                    } else {
                        still_due(group)
                    }
                });
            }
            (Some(state), _)
                if claimant.outcome.reason == Reason::Programmed
                    && !matches!(claimant.served, Served::Unresolvable(_)) =>
            {
                claimant.served = state.served
            }
            _ => {}
        }
    }
    // What is left was asked for by objects that we cannot read or evaluate, or that are going.
    for (
        object,
        HostnameState {
            zone,
            outcome,
            served,
            ..
        },
    ) in reported
    {
        let is_evaluated = preview
            .objects
            .listings()
            .any(|(_, listing)| object.split(' ').next() == Some(&listing.served.kind));
        if !is_evaluated {
            trace.claimants.push(Claimant {
                object,
                wants: Vec::new(),
                types: Vec::new(),
                settings: Vec::new(),
                hold: None,
                hold_cause: None,
                further_zones: Vec::new(),
                zone,
                outcome,
                served,
            });
            uses_status = true;
        }
    }
    trace.notes.extend(uses_status.then(|| {
        "Not everything can be seen from here, so this uses the operator's status.".into()
    }));
}

fn is_from_the_provider(outcome: &Outcome) -> bool {
    use Reason::{CredentialsMissing, ProviderUnavailable, Refused};
    matches!(
        outcome.reason,
        Refused | CredentialsMissing | ProviderUnavailable
    )
}

fn still_due(group: &ChangeGroup) -> Outcome {
    let changes: Vec<_> = group.records.iter().map(Change::to_string).collect();
    let what = if changes.is_empty() {
        "write its ownership record".to_owned()
    } else {
        changes.join(", and ")
    };
    Outcome::new(Reason::Pending, format!("the operator has yet to {what}"))
}

/// The objects whose text has the name, and that do not ask for it.
fn idle_objects(
    trace: &Trace,
    objects: &ListedObjects,
    cluster: &ClusterClient,
) -> Vec<IdleObject> {
    let mut found = Vec::new();
    for (resource, listing) in objects.listings() {
        for item in listing
            .items
            .iter()
            .filter(|item| mentions(item.get(), &trace.name))
        {
            let why = match objects.index.evaluate(resource, item.get()) {
                Err(Idle::NotASource | Idle::Derived) => continue,
                Err(idle) => idle.to_string(),
                Ok(desired) if desired.deleting => "it is being deleted".to_owned(),
                Ok(desired) if desired.intent(&trace.name).is_some() => continue,
                Ok(desired) => match desired.hold_on_unlisted() {
                    Some(hold) => hold.message.to_string(),
                    None => continue,
                },
            };
            let object_name = ObjectName::of(item);
            let object = format!("{} {}", listing.served.kind, object_name.path());
            if cluster.covers(&object_name.namespace)
                && !trace
                    .claimants
                    .iter()
                    .any(|claimant| claimant.object == object)
            {
                found.push((listing.served.kind == "Gateway", IdleObject { object, why }));
            }
        }
    }
    // A Gateway mostly names a host for the sake of its routes.
    found.sort_by_key(|(is_gateway, _)| *is_gateway);
    found.into_iter().map(|(_, idle)| idle).collect()
}

fn mentions(json: &str, name: &Name) -> bool {
    let is_in_names = |letter: char| letter.is_alphanumeric() || "-_.*".contains(letter);
    json.split(|letter| !is_in_names(letter)).any(|word| {
        word.trim_end_matches('.')
            .eq_ignore_ascii_case(name.as_str())
    })
}

/// What the servers say now outranks what the operator last heard, if all of them can be reached.
async fn ask_servers(trace: &mut Trace, preview: &Preview) {
    for traced in &mut trace.zones {
        let Some(zone) = preview.zone(&traced.id) else {
            continue;
        };
        let ours: Vec<_> = traced
            .stored
            .iter()
            .flatten()
            .filter(|one| one.is_ours)
            .map(|one| &one.set)
            .collect();
        let may_be_flattened = zone
            .located()
            .is_some_and(|located| located.connection.capabilities().flattens_apex_cname);
        let served = match servers::of(preview, zone).await {
            Ok(found) => {
                traced.answers = join_all(
                    found
                        .iter()
                        .map(|one| servers::compare(one, &trace.name, &ours, may_be_flattened)),
                )
                .await;
                let first = |agrees| traced.answers.iter().find(|answer| answer.agrees == agrees);
                match (
                    first(Some(false)),
                    traced.answers.iter().find(|answer| answer.is_silent),
                ) {
                    (Some(wrong), _) => {
                        Served::Mismatch(format!("{} {}", wrong.server, wrong.says).into())
                    }
                    (None, Some(silent)) => {
                        Served::Unknown(format!("{} {}", silent.server, silent.says).into())
                    }
                    (None, None) => Served::Yes,
                }
            }
            Err(served) => served,
        };
        let is_silent = traced.answers.iter().any(|answer| answer.is_silent);
        let is_there = |claimant: &&mut Claimant| claimant.is_in(&traced.id);
        for claimant in trace
            .claimants
            .iter_mut()
            .filter(is_there)
            .filter(|claimant| claimant.outcome.severity() == Severity::Done)
        {
            let is_elsewhere = claimant.zone.as_ref() != Some(&traced.id);
            match &served {
                _ if matches!(claimant.served, Served::Unresolvable(_)) => {}
                Served::Off | Served::Yes | Served::NotDelegated(_) if is_elsewhere => {}
                // With nothing to compare, only a server's silence tells.
                _ if ours.is_empty() && !is_silent => {}
                Served::Mismatch(_) if matches!(claimant.served, Served::Propagating(_)) => {}
                Served::Unknown(_)
                    if !is_silent
                        && !matches!(claimant.served, Served::Off | Served::Unchecked) =>
                {
                    trace.notes.push("The name servers cannot be found from here, so this uses the operator's status.".into());
                }
                _ => claimant.served = served.clone(),
            }
        }
    }
    trace.notes.dedup();
}

fn draw(text: &mut Text, trace: &Trace, diagnosis: &Diagnosis) {
    const INDENT: usize = 16;
    text.line(&trace.name);
    text.end();
    for report in trace.stages() {
        text.painted(
            report.grade,
            format_args!(
                "{} {:2$}",
                report.grade.symbol(),
                report.stage.title(),
                INDENT - 2
            ),
        );
        for (at, line) in report.lines.iter().enumerate() {
            text.plain(" ".repeat(if at == 0 { 0 } else { INDENT }));
            match line {
                Line::Subject(subject) => text.line(subject),
                Line::Similar(name) => text.line(format_args!("  similar: {name}")),
                Line::Detail(detail) => text.line(format_args!("  {detail}")),
            }
        }
        if report.lines.is_empty() {
            text.line("not reached");
        }
    }
    text.end();
    for note in &trace.notes {
        text.painted(Grade::Neutral, note).end();
    }
    text.painted(diagnosis.grade, diagnosis.headline()).end();
    if let Some(remedy) = &diagnosis.remedy {
        text.line(format_args!("Fix: {remedy}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_mentioned_only_as_a_whole() {
        let name = parse_hostname("https://Shop.example.com:8443/cart").unwrap();
        assert!(mentions(
            r#"{"hostname":"a.example.com,SHOP.example.com."}"#,
            &name
        ));
        assert!(!mentions(
            r#"["my-shop.example.com", "www.shop.example.com", "shop.example.com.au"]"#,
            &name
        ));
    }
}
