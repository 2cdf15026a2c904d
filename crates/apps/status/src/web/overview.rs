//! The page at `/`: zones, braked deletes, names and recent changes.

use std::collections::BTreeSet;

use maud::{Markup, html};
use serde::Deserialize;
use zonewright_core::Name;
use zonewright_engine::{Braked, Report, ZoneReport};

use super::cache::{NameList, PageCache};
use super::html::{badge, document, in_query, name_link, recent_changes, table, time};
use super::html::{host_of, in_unicode};
use crate::{Grade, Row, STILL_WANTED_REMEDY, counted, still_wanted};

const ROWS_PER_PAGE: usize = 100;
const MAX_ZONES: usize = 50;
const MAX_BRAKED: usize = 200;
const MAX_CHANGES: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
    /// A [`Grade::word`].
    state: String,
    /// A zone's id.
    zone: String,
    /// From 1. Anything else is the first page.
    page: String,
}

impl Search {
    /// The rows of the zone that hold every word, in whichever state.
    fn matches<'a>(&self, rows: &'a [Row]) -> Vec<&'a Row> {
        let words = self.words();
        let has = |row: &Row, (ascii, typed): &(String, String)| {
            let zone = row.zones().unwrap_or_default();
            let fields = [
                row.name.as_str(),
                &row.object,
                &row.state,
                row.grade.word(),
                zone,
            ];
            fields.iter().any(|field| contains(field, ascii))
                || in_unicode(&row.name).is_some_and(|name| name.contains(typed))
        };
        let in_zone = rows.iter().filter(|row| {
            self.zone.is_empty()
                || row
                    .zones()
                    .is_some_and(|zones| zones.split(',').any(|zone| zone == self.zone))
        });
        in_zone
            .filter(|row| words.iter().all(|word| has(row, word)))
            .collect()
    }

    /// Each in its canonical spelling, and as it was typed. A URL stands for its host.
    fn words(&self) -> Vec<(String, String)> {
        const MAX_WORDS: usize = 8;
        let spellings = |word: &str| {
            (
                Name::parse(word).map_or_else(|_| word.to_owned(), |name| name.to_string()),
                word.to_lowercase(),
            )
        };
        let words = self.q.split_whitespace().take(MAX_WORDS).map(host_of);
        words
            .filter(|word| !word.is_empty())
            .map(spellings)
            .collect()
    }

    fn link(&self, state: &str, page: usize) -> String {
        format!(
            "./?q={}&zone={}&state={}&page={page}#names",
            in_query(&self.q),
            in_query(&self.zone),
            in_query(state)
        )
    }
}

fn contains(text: &str, word: &str) -> bool {
    text.as_bytes()
        .windows(word.len())
        .any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
}

pub fn page(cache: &PageCache, search: &Search) -> String {
    let names = cache.names();
    let mut zones = cache.engine.zone_reports();
    zones.sort_by_key(|zone| zone_state(zone).0);
    let mut changes = cache.changes();
    changes.truncate(MAX_CHANGES);
    let of_zones = zones.iter().map(|zone| zone_state(zone).0);
    let others: Vec<_> = of_zones
        .chain(names.problems.iter().map(|row| row.grade))
        .filter(|grade| grade.is_trouble())
        .collect();
    let grades = others
        .iter()
        .copied()
        .chain(names.rows.first().map(|row| row.grade));
    let worst = grades
        .filter(|grade| grade.is_trouble())
        .min()
        .unwrap_or(Grade::Good);
    let body = html! {
        h1.(worst.word()) {
            span aria-hidden="true" { (worst.symbol()) " " }
            (names.tally)
            @if !others.is_empty() { "; " (counted(others.len(), "other problem")) }
        }
        p.quiet { "As of " (time(names.taken)) ". " a href="#names" { "Skip to the names" } }
        @for zone in &zones {
            @if let Some(braked) = &zone.braked { (braked_deletes(zone, braked, &names.reports)) }
        }
        @if !names.problems.is_empty() {
            h2 { "Files and objects" }
            (problem_table(&names.problems))
        }
        h2 { "Zones" }
        (zone_table(&zones, search))
        h2 id="names" { "Names" }
        div.search { (search_form(&names, search)) }
        (name_table(&names, search))
        (recent_changes(&changes))
    };
    document("Status", body)
}

fn problem_table(problems: &[Row]) -> Markup {
    let rows = html! {
        @for row in problems.iter().take(ROWS_PER_PAGE) {
            tr { td { (row.object) } td { (badge(row.grade, &row.state)) } td.message { (row.message) } }
        }
    };
    html! {
        (table("problems", &["Where", "State", "Message"], rows))
        @if problems.len() > ROWS_PER_PAGE { p.quiet { "And " (problems.len() - ROWS_PER_PAGE) " more." } }
    }
}

fn zone_state(zone: &ZoneReport) -> (Grade, String, &str) {
    match zone.error.as_ref().or(zone.denial.as_ref()) {
        Some(outcome) => (
            Grade::of(outcome),
            outcome.reason.to_string(),
            &outcome.message,
        ),
        None if zone.braked.is_some() => (Grade::Broken, "DeletesWaiting".into(), ""),
        None if zone.has_duplicate_owner => (
            Grade::Broken,
            "DuplicateOwner".into(),
            "another installation has our owner id",
        ),
        None if let Some(figures) = &zone.full => (Grade::Broken, "ZoneFull".into(), figures),
        None => (Grade::Good, "Ready".into(), ""),
    }
}

fn braked_deletes(zone: &ZoneReport, braked: &Braked, reports: &[Report]) -> Markup {
    let waiting: BTreeSet<_> = braked.names.iter().collect();
    let wanted = still_wanted(reports, &zone.id, |name| waiting.contains(name));
    html! {
        section.notice.failing {
            h2 { "The brake holds " (counted(braked.names.len(), "delete")) " in " (zone.apex) }
            p {
                @if let Some((name, object)) = wanted.first_key_value() {
                    "Objects still ask for " (counted(wanted.len(), "name"))
                    ", as " (object) " does for " (name) ". " (STILL_WANTED_REMEDY) "."
                } @else {
                    "Nobody was seen to delete these names. Ask for them again, or let them go with "
                    code { "--approve-deletes=" (braked.digest) } " or, for a DNSZone, "
                    code { "zonewright approve " (zone.id) " " (braked.digest) } "."
                }
            }
            details {
                summary { "Show " (counted(braked.names.len().min(MAX_BRAKED), "name")) }
                ul { @for name in braked.names.iter().take(MAX_BRAKED) { li { (name_link(name.as_str())) } } }
            }
        }
    }
}

fn zone_table(zones: &[ZoneReport], search: &Search) -> Markup {
    if zones.is_empty() {
        return html! { p.quiet { "There is no zone yet, so nothing is published." } };
    }
    let words = search.words();
    let is_sought = |zone: &&ZoneReport| {
        words
            .iter()
            .all(|(word, _)| contains(zone.apex.as_str(), word) || contains(&zone.id.0, word))
    };
    let listed = zones
        .iter()
        .filter(|zone| zones.len() <= MAX_ZONES || is_sought(zone))
        .take(MAX_ZONES);
    let rows = html! {
        @for zone in listed {
            @let (grade, state, message) = zone_state(zone);
            @let domain = if zone.apex.is_root() { "." } else { zone.apex.as_str() };
            tr {
                td { a href={ "./?zone=" (in_query(&zone.id.0)) "#names" } { (domain) } }
                td { (badge(grade, &state)) }
                td { (zone.id) }
                td { (zone.names) }
                td { (zone.foreign_sets) }
                td.message { (message) }
            }
        }
    };
    html! {
        (table("zones", &["Domain", "State", "Zone", "Our names", "Other sets", "Message"], rows))
        @if zones.len() > MAX_ZONES {
            p.quiet { "At most " (MAX_ZONES) " of " (zones.len()) " zones are shown. Search to find others." }
        }
    }
}

fn search_form(names: &NameList, search: &Search) -> Markup {
    let states = Grade::ALL.map(|grade| (grade.word(), grade.word(), names.tally.count(grade)));
    html! {
        form role="search" action="./#names" {
            input type="search" name="q" value=(search.q)
                aria-label="Search the names" placeholder="Name, object, zone or state";
            input type="hidden" name="state" value=(search.state);
            input type="hidden" name="zone" value=(search.zone);
            button { "Search" }
        }
        nav aria-label="Filter by state" {
            @for (state, label, count) in [("", "all", names.tally.total())].into_iter().chain(states) {
                a href=(search.link(state, 1)) aria-current=(state == search.state) { (count) " " (label) }
            }
        }
    }
}

fn name_table(names: &NameList, search: &Search) -> Markup {
    let mut found = search.matches(&names.rows);
    let in_any_state = found.len();
    found.retain(|row| search.state.is_empty() || search.state == row.grade.word());
    if found.is_empty() {
        let sought = Name::parse(host_of(search.q.trim()))
            .ok()
            .filter(|name| name.labels().count() > 1);
        return html! {
            p.quiet {
                @if in_any_state > 0 {
                    "None is " (search.state) ". "
                    a href=(search.link("", 1)) { "Show " (counted(in_any_state, "name")) " in other states." }
                } @else {
                    "No object asks for such a name. "
                    @if let Some(name) = sought {
                        a href={ "trace?name=" (in_query(name.as_str())) } { "See what answers for " (name) "." }
                    }
                }
            }
        };
    }
    let pages = found.len().div_ceil(ROWS_PER_PAGE);
    let page = search.page.parse().unwrap_or(1).clamp(1, pages);
    let rows = html! {
        @for row in found.iter().skip((page - 1) * ROWS_PER_PAGE).take(ROWS_PER_PAGE) {
            tr {
                td { (name_link(&row.name)) }
                td { (badge(row.grade, &row.state)) }
                td { (row.object) }
                td { (row.zones().unwrap_or_default()) }
                td.message { (row.message) @if let Some(remedy) = row.remedy { div { "Fix: " (remedy) } } }
            }
        }
    };
    html! {
        (table("rows", &["Name", "State", "Source", "Zone", "Message"], rows))
        nav aria-label="Pages" {
            span.quiet { (counted(found.len(), "name")) ", page " (page) " of " (pages) }
            @if page > 1 { a rel="prev" href=(search.link(&search.state, page - 1)) { "Previous" } }
            @if page < pages { a rel="next" href=(search.link(&search.state, page + 1)) { "Next" } }
        }
    }
}
