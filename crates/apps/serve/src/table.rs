//! The table of names and their states.

use std::collections::{BTreeMap, BinaryHeap};

use zonewright_core::{HoldCause, Intent, Name, WantedSet, excerpt};
use zonewright_engine::Report;
use zonewright_files::Key;
use zonewright_status::{Grade, Row, Table, Text};

const HEADINGS: [&str; 4] = ["NAME", "STATE", "OBJECT", "DETAIL"];
const MAX_ROWS: usize = 200;

/// The fields are in the order that sorts the worst first, and ignored objects before good names.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TableRow {
    grade: Grade,
    cells: [String; 4],
}

/// Counts every row, and keeps the first few.
#[derive(Default)]
pub struct NameTable {
    rows: BinaryHeap<TableRow>,
    left_out: usize,
    names: BTreeMap<String, usize>,
    /// The best question to try so far; addresses sort first, and of those www.
    example: Option<(bool, bool, String)>,
}

impl NameTable {
    pub fn add_report(&mut self, report: &Report) {
        for (at, row) in Row::all_of(report).enumerate() {
            let detail = match (
                row.grade,
                report.desired.intent(&Name::from_stored(&row.name)),
            ) {
                (Grade::Good, Some(Intent::Publish(claim))) => {
                    self.offer_example(&row.name, claim);
                    records(claim)
                }
                (_, Some(Intent::Hold(hold))) if hold.cause == HoldCause::NoAddress => {
                    format!("{}. {}", row.message, row.remedy.unwrap_or_default())
                }
                _ => row.message,
            };
            if at < report.names.len() {
                *self.names.entry(row.state.clone()).or_default() += 1;
            }
            self.add(row.grade, [row.name, row.state, row.object, detail]);
        }
    }

    pub fn add_idle(&mut self, object: &Key, why: String) {
        self.add(
            Grade::Neutral,
            ["-".into(), "Ignored".into(), object.to_string(), why],
        );
    }

    pub fn add_withdrawn(&mut self, object: &Key, why: Option<String>) {
        self.add(
            Grade::Neutral,
            [
                "-".into(),
                "Withdrawn".into(),
                object.to_string(),
                why.unwrap_or_default(),
            ],
        );
    }

    fn add(&mut self, grade: Grade, cells: [String; 4]) {
        self.rows.push(TableRow { grade, cells });
        if self.rows.len() > MAX_ROWS {
            self.rows.pop();
            self.left_out += 1;
        }
    }

    fn offer_example(&mut self, name: &str, claim: &[WantedSet]) {
        let Some(set) = claim.first().filter(|_| !name.starts_with('*')) else {
            return;
        };
        let is_address = set.rtype.is_address();
        let question = if is_address || set.rtype.is_singular() {
            name.to_owned()
        } else {
            format!("{name} {}", set.rtype)
        };
        let offer = (!is_address, !name.starts_with("www."), question);
        self.example = self.example.take().into_iter().chain([offer]).min();
    }

    /// Something to ask dig that has an answer.
    pub fn example(&self) -> Option<&str> {
        self.example
            .as_ref()
            .map(|(.., question)| question.as_str())
    }

    pub fn summary(&self) -> String {
        let counts: Vec<_> = self
            .names
            .iter()
            .map(|(reason, count)| format!("{count} {reason}"))
            .collect();
        format!(
            "Names: {}",
            if counts.is_empty() {
                "none".into()
            } else {
                counts.join(", ")
            }
        )
    }

    /// Empty if there are no rows.
    pub fn render(&self, colour: bool) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort();
        let table = Table::fitting(HEADINGS, rows.iter().map(|row| row.cells()));
        let mut text = Text::new(colour);
        table.heading(&mut text);
        for row in rows {
            table.row(&mut text, Some(row.grade), row.cells());
        }
        if self.left_out > 0 {
            text.line(format_args!("... and {} more", self.left_out));
        }
        text.written
    }
}

impl TableRow {
    fn cells(&self) -> [&str; 4] {
        self.cells.each_ref().map(String::as_str)
    }
}

fn records(claim: &[WantedSet]) -> String {
    excerpt(
        &claim
            .iter()
            .map(|set| format!("{} {}", set.rtype, set.values))
            .collect::<Vec<_>>()
            .join("; "),
    )
}
