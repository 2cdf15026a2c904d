//! The table of names and their states.

use std::collections::{BTreeMap, BinaryHeap};
use std::fmt::Write;

use zonewright_core::{HoldCause, Intent, Name, Reason, Severity, WantedSet};
use zonewright_engine::{NameReport, Report};
use zonewright_files::Key;

const HEADINGS: [&str; 4] = ["NAME", "STATE", "OBJECT", "DETAIL"];
const MAX_RECORDS_WIDTH: usize = 70;
const ADDRESS_HINT: &str = "annotate zonewright.dev/target, or pass --load-balancer";

/// Rows in this order are trouble first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tone {
    Failed,
    Waiting,
    Aside,
    Done,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    tone: Tone,
    cells: [String; 4],
}

/// Counts every row, and keeps the first few.
pub struct Table {
    rows: BinaryHeap<Row>,
    room: usize,
    left_out: usize,
    names: BTreeMap<Reason, usize>,
    /// The best question to try so far; addresses sort first, and of those www.
    example: Option<(bool, bool, String)>,
}

impl Table {
    pub fn new(room: usize) -> Self {
        Self { rows: BinaryHeap::new(), room, left_out: 0, names: BTreeMap::new(), example: None }
    }

    pub fn add_report(&mut self, report: &Report) {
        for NameReport { name, outcome, .. } in &report.names {
            let intent = report.request.intent(&Name::from_stored(name));
            let (tone, detail) = match (outcome.severity(), intent) {
                (Severity::Done, Some(Intent::Publish(claim))) => {
                    self.offer_example(name, claim);
                    (Tone::Done, records(claim))
                }
                (Severity::Held | Severity::Waiting, Some(Intent::Hold(hold)))
                    if hold.cause == HoldCause::NoAddress =>
                {
                    let has_remedy = outcome.message.contains("annotate");
                    (
                        Tone::Waiting,
                        if has_remedy {
                            outcome.message.to_string()
                        } else {
                            format!("{}; {ADDRESS_HINT}", outcome.message)
                        },
                    )
                }
                (Severity::Failed, _) => (Tone::Failed, outcome.message.to_string()),
                (Severity::NotCounted, _) => (Tone::Aside, outcome.message.to_string()),
                _ => (Tone::Waiting, outcome.message.to_string()),
            };
            *self.names.entry(outcome.reason).or_default() += 1;
            self.add(tone, [name.clone(), outcome.reason.to_string(), report.request.object.to_string(), detail]);
        }
        // An object that cannot be read has no names to carry its fault.
        if let Some(hold) = report.request.hold_all.as_ref().filter(|_| report.names.is_empty()) {
            let (tone, reason) = if hold.cause == HoldCause::Invalid {
                (Tone::Failed, Reason::Invalid)
            } else {
                (Tone::Waiting, Reason::Pending)
            };
            self.add(
                tone,
                ["-".into(), reason.to_string(), report.request.object.to_string(), hold.message.to_string()],
            );
        }
    }

    pub fn add_idle(&mut self, object: &Key, why: String) {
        self.add(Tone::Aside, ["-".into(), "Ignored".into(), object.to_string(), why]);
    }

    pub fn add_withdrawn(&mut self, object: &Key, why: Option<String>) {
        self.add(Tone::Aside, ["-".into(), "Withdrawn".into(), object.to_string(), why.unwrap_or_default()]);
    }

    fn add(&mut self, tone: Tone, cells: [String; 4]) {
        self.rows.push(Row { tone, cells });
        if self.rows.len() > self.room {
            self.rows.pop();
            self.left_out += 1;
        }
    }

    fn offer_example(&mut self, name: &str, claim: &[WantedSet]) {
        let Some(set) = claim.first().filter(|_| !name.starts_with('*')) else { return };
        let is_address = set.rtype.is_address();
        let question =
            if is_address || set.rtype.is_singular() { name.to_owned() } else { format!("{name} {}", set.rtype) };
        let offer = (!is_address, !name.starts_with("www."), question);
        self.example = self.example.take().into_iter().chain([offer]).min();
    }

    /// Something to ask dig that has an answer.
    pub fn example(&self) -> Option<&str> {
        self.example.as_ref().map(|(.., question)| question.as_str())
    }

    pub fn summary(&self) -> String {
        let counts: Vec<_> = self.names.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        format!("Names: {}", if counts.is_empty() { "none".into() } else { counts.join(", ") })
    }

    /// Empty if there are no rows.
    pub fn render(&self, colour: bool) -> String {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort();
        let headings = (!rows.is_empty()).then(|| ("1", HEADINGS.map(String::from)));
        let rows = rows.iter().map(|row| (row.tone.style(), row.cells.each_ref().map(|cell| printable(cell))));
        let lines: Vec<_> = headings.into_iter().chain(rows).collect();
        let width = |column: usize| lines.iter().map(|(_, cells)| cells[column].chars().count()).max().unwrap_or(0);
        let (names, states, objects) = (width(0), width(1), width(2));
        let mut text = String::new();
        for (style, [name, state, object, detail]) in &lines {
            let state =
                if colour { format!("\x1b[{style}m{state:states$}\x1b[0m") } else { format!("{state:states$}") };
            let _ = writeln!(text, "{}", format!("{name:names$}  {state}  {object:objects$}  {detail}").trim_end());
        }
        if self.left_out > 0 {
            let _ = writeln!(text, "... and {} more", self.left_out);
        }
        text
    }
}

impl Tone {
    fn style(self) -> &'static str {
        match self {
            Self::Failed => "31",
            Self::Waiting => "33",
            Self::Aside => "2",
            Self::Done => "32",
        }
    }
}

fn records(claim: &[WantedSet]) -> String {
    let text = claim.iter().map(|set| format!("{} {}", set.rtype, set.values)).collect::<Vec<_>>().join("; ");
    match text.char_indices().nth(MAX_RECORDS_WIDTH) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// Users' text must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
