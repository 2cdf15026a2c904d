//! `zonewright status`: every name with the state that the operator gives it.

use std::collections::BTreeMap;
use std::process::ExitCode;

use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use zonewright_status::{Health, Row, Tally};
use zonewright_watch::{Event, Target, watch};

use crate::installation::Presence;
use crate::listing::{Identity, ours};
use crate::recorded::{self, Recorded};
use crate::session::Options;
use crate::terminal::{self, Format, Terminal, Text};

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
    options: Options,
}

type Objects = BTreeMap<Identity, Vec<Row>>;

pub async fn run(args: Args, colour: bool) -> anyhow::Result<ExitCode> {
    let (session, terminal) = (args.options.connect().await?, args.options.terminal(colour));
    terminal::progress("Reading the cluster");
    let (listings, mut notes) = recorded::list(&session).await?;
    let is_unattended = Presence::find(&session).await.is_absent();
    notes.extend(is_unattended.then(|| "The operator is not running, so this may be out of date.".to_owned()));
    let mut kinds = Vec::new();
    for (plural, listing) in listings {
        let mut objects = Objects::new();
        for item in &listing.items {
            let recorded = Recorded::read(item);
            let cut_short =
                || format!("{} has more names than its status lists; trouble comes first.", recorded.object);
            notes.extend(recorded.is_cut_short.then(cut_short));
            objects.insert(Identity::of(item), recorded.rows().collect());
        }
        kinds.push((Target { namespace: listing.only_in.or(session.namespace.clone()), ..ours(plural) }, objects));
    }
    let mut rows: Vec<_> = kinds.iter().flat_map(|(_, objects)| objects.values().flatten()).cloned().collect();
    rows.sort_unstable();
    let table = Table::fitting(&rows, terminal);
    if args.watch {
        notes.iter().for_each(terminal::warn);
        table.stream_all(&rows)?;
        return follow(session.api, kinds, &table).await;
    }
    terminal.show(&json!({"names": rows, "notes": notes}), |text| {
        if !rows.is_empty() {
            table.heading(text);
            rows.iter().for_each(|row| table.row(text, row));
            text.end();
        }
        text.line(Tally::of(&rows));
        notes.iter().for_each(|note| text.line(note));
    })?;
    Ok(crate::exit_code(is_unattended || rows.iter().any(|row| row.health < Health::Good)))
}

struct Table {
    widths: [usize; 4],
    terminal: Terminal,
}

impl Table {
    const HEADING: [&str; 4] = ["NAME", "STATE", "SOURCE", "ZONE"];

    fn cells(row: &Row) -> [&str; 4] {
        [&row.name, &row.state, &row.object, row.zone.as_ref().map_or("-", |zone| &zone.0)]
    }

    fn fitting(rows: &[Row], terminal: Terminal) -> Self {
        let lines = || rows.iter().map(Self::cells).chain([Self::HEADING]);
        let widest = |column: usize| lines().map(|cells| cells[column].chars().count()).max().unwrap_or_default();
        Self { widths: std::array::from_fn(widest), terminal }
    }

    fn padded(&self, cells: [&str; 4]) -> [String; 4] {
        std::array::from_fn(|column| format!("{:1$}  ", cells[column], self.widths[column]))
    }

    fn heading(&self, text: &mut Text) {
        text.plain(self.padded(Self::HEADING).concat()).line("MESSAGE");
    }

    fn row(&self, text: &mut Text, row: &Row) {
        let [name, state, object, zone] = self.padded(Self::cells(row));
        text.plain(name).painted(row.health, state).plain(object).plain(zone).line(&row.message);
    }

    fn stream_all(&self, rows: &[Row]) -> anyhow::Result<()> {
        if self.terminal.format == Format::Text {
            let mut text = self.terminal.text();
            self.heading(&mut text);
            terminal::stream(&text.written)?;
        }
        rows.iter().try_for_each(|row| self.stream(row))
    }

    /// As JSON, one object on each line.
    fn stream(&self, row: &Row) -> anyhow::Result<()> {
        if self.terminal.format == Format::Json {
            return terminal::stream(&(serde_json::to_string(row)? + "\n"));
        }
        let mut text = self.terminal.text();
        self.row(&mut text, row);
        terminal::stream(&text.written)
    }
}

/// Ends only if stdout is closed.
async fn follow(api: zonewright_kube::Api, kinds: Vec<(Target, Objects)>, table: &Table) -> anyhow::Result<ExitCode> {
    let (news, mut changed) = mpsc::unbounded_channel();
    let mut watches = JoinSet::new();
    for (target, known) in kinds {
        let mut follower = Follower { known, listed: Objects::new(), news: news.clone() };
        watches.spawn(watch(api.clone(), target, move |event| follower.take(&event)));
    }
    while let Some(row) = changed.recv().await {
        table.stream(&row)?;
    }
    Ok(ExitCode::SUCCESS)
}

struct Follower {
    known: Objects,
    /// The list under way.
    listed: Objects,
    news: mpsc::UnboundedSender<Row>,
}

impl Follower {
    fn take(&mut self, event: &Event<'_>) {
        let rows_of = |item| Recorded::read(item).rows().collect();
        match event {
            Event::ListBegan(_) => self.listed.clear(),
            Event::Listed(items) => self.listed.extend(items.iter().map(|item| (Identity::of(item), rows_of(*item)))),
            Event::ListEnded => {
                let mut listed = std::mem::take(&mut self.listed);
                for object in self.known.keys() {
                    listed.entry(object.clone()).or_default();
                }
                listed.into_iter().for_each(|(object, rows)| self.set(object, rows));
            }
            Event::Changed(changes) => changes.iter().for_each(|change| {
                self.set(Identity::of(change.object), if change.deleted { Vec::new() } else { rows_of(change.object) });
            }),
            Event::Failed(trouble, 0) => terminal::warn(format_args!("Changes may be late: {trouble}")),
            Event::Failed(..) => {}
        }
    }

    fn set(&mut self, object: Identity, rows: Vec<Row>) {
        let old = self.known.remove(&object).unwrap_or_default();
        let gone = old.iter().filter(|old| !rows.iter().any(|row| row.name == old.name));
        let gone = gone.map(|old| Row {
            health: Health::Neutral,
            state: "Gone".into(),
            message: String::new(),
            ..old.clone()
        });
        for row in rows.iter().filter(|row| !old.contains(row)).cloned().chain(gone) {
            // The receiver goes only when the command ends.
            let _ = self.news.send(row);
        }
        if !rows.is_empty() {
            self.known.insert(object, rows);
        }
    }
}
