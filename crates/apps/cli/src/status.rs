//! `zonewright status`: every name with the state that the operator gives it.

use std::collections::BTreeMap;
use std::process::ExitCode;

use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use zonewright_api::DNSZone;
use zonewright_api::condition::{self, READY};
use zonewright_status::{Grade, Row, Table, Tally};
use zonewright_watch::{Event, Target, watch};

use crate::cluster::Options;
use crate::installation::OperatorState;
use crate::listing::{ObjectName, ours};
use crate::object_status::{self, ObjectStatus};
use crate::terminal::{self, Format, Terminal};

const EXAMPLES: &str = "\
Exits with 0 if all is well, 2 if some name is failing or waiting, and 1 on an error.

Examples:
  zonewright status
  zonewright status -n shop --watch
  zonewright status -o json | jq -r '.names[] | select(.health == \"broken\") | .name'";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Go on, with a line for each change
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    pub(crate) options: Options,
}

type RowsByObject = BTreeMap<ObjectName, Vec<Row>>;

pub async fn run(args: Args, colour: bool) -> anyhow::Result<ExitCode> {
    let cluster = args.options.connect().await?;
    let terminal = args.options.terminal(colour);
    terminal::progress("Reading the cluster");
    let (listings, mut notes) = object_status::list(&cluster).await?;
    let is_unattended = OperatorState::find(&cluster).await.is_absent();
    notes.extend(
        is_unattended
            .then(|| "The operator is not running, so this may be out of date.".to_owned()),
    );
    let mut kinds = Vec::new();
    for (plural, listing) in listings {
        let mut objects = RowsByObject::new();
        for item in &listing.items {
            let reported = ObjectStatus::read(item);
            let cut_short = || {
                format!(
                    "{} has more names than its status lists; the worst come first.",
                    reported.object
                )
            };
            notes.extend(reported.is_cut_short.then(cut_short));
            objects.insert(ObjectName::of(item), reported.rows().collect());
        }
        kinds.push((
            Target {
                namespace: listing.only_in.or(cluster.namespace.clone()),
                ..ours(plural)
            },
            objects,
        ));
    }
    let mut rows: Vec<_> = kinds
        .iter()
        .flat_map(|(_, objects)| objects.values().flatten())
        .cloned()
        .collect();
    let zones = unready_zones(&cluster).await;
    rows.sort_unstable();
    let table = Table::fitting(HEADINGS, rows.iter().map(cells));
    if args.watch {
        for line in notes.iter() {
            terminal::warn(line);
        }
        if terminal.format == Format::Text {
            let mut text = terminal.text();
            table.heading(&mut text);
            terminal::stream(&text.written)?;
        }
        let show = |row: &Row| stream_row(terminal, &table, row);
        rows.iter().try_for_each(show)?;
        return follow(cluster.api, kinds, show).await;
    }
    terminal.show(
        &json!({"names": rows, "zones": zones, "notes": notes}),
        |text| {
            if !rows.is_empty() {
                table.heading(text);
                for row in rows.iter() {
                    table.row(text, Some(row.grade), cells(row));
                }
                text.end();
            }
            text.line(Tally::of(&rows));
            for zone in &zones {
                text.painted(
                    zone.grade,
                    format_args!("{}: {}: ", zone.object, zone.state),
                )
                .line(&zone.message);
            }
            for note in notes.iter() {
                text.line(note);
            }
        },
    )?;
    Ok(crate::exit_code(
        is_unattended || rows.iter().chain(&zones).any(|row| row.grade.is_trouble()),
    ))
}

/// None for whoever may not list DNSZones.
async fn unready_zones(cluster: &crate::cluster::ClusterClient) -> Vec<Row> {
    let unready = |zone: DNSZone| {
        let ready = condition::find(&zone.status.as_ref()?.conditions, READY)
            .filter(|ready| !ready.holds())?;
        let grade = if ready.reason.is_transient() {
            Grade::Waiting
        } else {
            Grade::Broken
        };
        Some(Row::nameless(
            grade,
            format!("DNSZone {}", zone.id()),
            &ready.reason.to_string(),
            ready.message.clone(),
        ))
    };
    cluster
        .list_ours("dnszones")
        .await
        .iter()
        .flat_map(|listing| listing.parsed().filter_map(unready))
        .collect()
}

const HEADINGS: [&str; 5] = ["NAME", "STATE", "SOURCE", "ZONE", "MESSAGE"];

fn cells(row: &Row) -> [&str; 5] {
    [
        &row.name,
        &row.state,
        &row.object,
        row.zones().unwrap_or("-"),
        &row.message,
    ]
}

/// As JSON, one object on each line.
fn stream_row(terminal: Terminal, table: &Table<5>, row: &Row) -> anyhow::Result<()> {
    if terminal.format == Format::Json {
        return terminal::stream(&(serde_json::to_string(row)? + "\n"));
    }
    let mut text = terminal.text();
    table.row(&mut text, Some(row.grade), cells(row));
    terminal::stream(&text.written)
}

/// Ends only if stdout is closed.
async fn follow(
    api: zonewright_kube::Api,
    kinds: Vec<(Target, RowsByObject)>,
    show: impl Fn(&Row) -> anyhow::Result<()>,
) -> anyhow::Result<ExitCode> {
    let (sender, mut changed) = mpsc::unbounded_channel();
    let mut watches = JoinSet::new();
    for (target, known) in kinds {
        let mut tracker = RowTracker {
            known,
            listed: RowsByObject::new(),
            sender: sender.clone(),
        };
        watches.spawn(watch(api.clone(), target, move |event| {
            tracker.observe(&event)
        }));
    }
    while let Some(row) = changed.recv().await {
        show(&row)?;
    }
    Ok(ExitCode::SUCCESS)
}

struct RowTracker {
    known: RowsByObject,
    /// The list under way.
    listed: RowsByObject,
    sender: mpsc::UnboundedSender<Row>,
}

impl RowTracker {
    fn observe(&mut self, event: &Event<'_>) {
        let rows_of = |item| ObjectStatus::read(item).rows().collect();
        match event {
            Event::ListBegan(_) => self.listed.clear(),
            Event::Listed(items) => self.listed.extend(
                items
                    .iter()
                    .map(|item| (ObjectName::of(item), rows_of(*item))),
            ),
            Event::ListEnded => {
                let mut listed = std::mem::take(&mut self.listed);
                for object in self.known.keys() {
                    listed.entry(object.clone()).or_default();
                }
                for (object, rows) in listed {
                    self.set(object, rows);
                }
            }
            Event::Changed(changes) => {
                for change in changes.iter() {
                    self.set(
                        ObjectName::of(change.object),
                        if change.deleted {
                            Vec::new()
                        } else {
                            rows_of(change.object)
                        },
                    );
                }
            }
            Event::Failed(error, 0) => terminal::warn(format_args!("Changes may be late: {error}")),
            Event::Failed(..) => {}
        }
    }

    fn set(&mut self, object: ObjectName, rows: Vec<Row>) {
        let old = self.known.remove(&object).unwrap_or_default();
        let gone = old
            .iter()
            .filter(|old| !rows.iter().any(|row| row.name == old.name));
        let gone = gone.cloned().map(Row::gone);
        for row in rows
            .iter()
            .filter(|row| !old.contains(row))
            .cloned()
            .chain(gone)
        {
            // The receiver goes only when the command ends.
            let _ = self.sender.send(row);
        }
        if !rows.is_empty() {
            self.known.insert(object, rows);
        }
    }
}
