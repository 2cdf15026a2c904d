//! The page at `/`: zones, braked deletes, names and recent changes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use zonewright_core::{Name, excerpt};
use zonewright_engine::{Activity, Report, ZoneReport};

use super::html::{badge, begin_table, document, end_table, html, in_query, name_link};
use super::memory::{Memory, Names};
use crate::{Health, Row, counted};

const ROWS_PER_PAGE: usize = 100;
const MAX_ZONES: usize = 50;
const MAX_BRAKED: usize = 200;
const MAX_CHANGES: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
    /// A [`Health::word`].
    state: String,
    /// From 1.
    page: usize,
}

impl Search {
    /// The rows that hold every word.
    fn matches<'a>(&self, rows: &'a [Row]) -> Vec<&'a Row> {
        let words = self.words();
        let has = |row: &Row, word: &String| {
            let fields = [row.name.as_str(), &row.object, &row.state, row.zone.as_ref().map_or("", |zone| &zone.0)];
            fields.iter().any(|field| contains(field, word))
        };
        let in_state = rows.iter().filter(|row| self.state.is_empty() || self.state == row.health.word());
        in_state.filter(|row| words.iter().all(|word| has(row, word))).collect()
    }

    /// A hostname is found however it is spelled.
    fn words(&self) -> Vec<String> {
        const MAX_WORDS: usize = 8;
        let canonical = |word: &str| Name::parse(word).map_or_else(|_| word.to_owned(), |name| name.to_string());
        self.q.split_whitespace().take(MAX_WORDS).map(canonical).filter(|word| !word.is_empty()).collect()
    }

    fn link(&self, state: &str, page: usize) -> String {
        format!("./?q={}&state={}&page={page}#names", in_query(&self.q), in_query(state))
    }
}

fn contains(text: &str, word: &str) -> bool {
    text.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
}

pub fn page(memory: &Memory, search: &Search) -> String {
    let (names, mut zones) = (memory.names(), memory.engine.zone_reports());
    zones.sort_by_key(|zone| zone_state(zone).0);
    document("Status", |out| {
        html!(out, "<h1>{}</h1>", names.tally);
        html!(out, r##"<p class="quiet">As of {}. <a href="#names">Skip to the names</a></p>"##, time(names.taken));
        zones.iter().for_each(|zone| braked_deletes(out, zone, &names.reports));
        zone_table(out, &zones, search);
        name_table(out, &names, search);
        html!(out, "<h2>Recent changes</h2>");
        let changes: Vec<_> = memory.changes.lock().iter().take(MAX_CHANGES).cloned().collect();
        change_table(out, changes.iter().map(|(at, activity)| (*at, &**activity)).collect());
    })
}

fn time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

fn zone_state(zone: &ZoneReport) -> (Health, String, &str) {
    match &zone.trouble {
        Some(trouble) => (Health::of(trouble), trouble.reason.to_string(), &trouble.message),
        None if zone.braked.is_some() => (Health::Broken, "DeletesWaiting".into(), ""),
        None if zone.has_twin => (Health::Broken, "DuplicateOwner".into(), "another installation has our owner id"),
        None => (Health::Good, "Ready".into(), ""),
    }
}

fn braked_deletes(out: &mut String, zone: &ZoneReport, reports: &[Report]) {
    let Some(braked) = &zone.braked else { return };
    html!(out, r#"<section class="notice failing">"#);
    html!(out, "<h2>The brake holds {} in {}</h2>", counted(braked.names.len(), "delete"), zone.apex);
    let waiting: BTreeSet<_> = braked.names.iter().collect();
    let stranded = crate::stranded(reports, &zone.id, |name| waiting.contains(name));
    if let Some((name, object)) = stranded.first_key_value() {
        html!(out, "<p>Objects still ask for {}, as {} does for {}.", counted(stranded.len(), "name"), object, name);
        html!(out, "{}.</p>", crate::STRANDED_REMEDY);
    } else {
        html!(out, "<p>Nobody was seen to delete these names. Ask for them again, or let them go with");
        html!(out, "<code>--approve-deletes={}</code> or, for a DNSZone,", braked.digest);
        html!(out, "<code>zonewright approve {} {}</code>.</p>", zone.id, braked.digest);
    }
    html!(out, "<details><summary>Show {}</summary><ul>", counted(braked.names.len().min(MAX_BRAKED), "name"));
    for name in braked.names.iter().take(MAX_BRAKED) {
        html!(out, "<li>");
        name_link(out, name.as_str());
        html!(out, "</li>");
    }
    html!(out, "</ul></details></section>");
}

fn zone_table(out: &mut String, zones: &[ZoneReport], search: &Search) {
    html!(out, "<h2>Zones</h2>");
    if zones.is_empty() {
        return html!(out, r#"<p class="quiet">There is no zone yet, so nothing is published.</p>"#);
    }
    let words = search.words();
    let is_sought =
        |zone: &&ZoneReport| words.iter().all(|word| contains(zone.apex.as_str(), word) || contains(&zone.id.0, word));
    let listed = zones.iter().filter(|zone| zones.len() <= MAX_ZONES || is_sought(zone)).take(MAX_ZONES);
    begin_table(out, "zones", &["Domain", "State", "Zone", "Our names", "Other sets", "Message"]);
    for zone in listed {
        let (health, state, message) = zone_state(zone);
        let domain = if zone.apex.is_root() { "." } else { zone.apex.as_str() };
        html!(out, r#"<tr><td><a href="./?q={}#names">{}</a></td><td>"#, in_query(&zone.id.0), domain);
        badge(out, health, &state);
        html!(out, "</td><td>{}</td><td>{}</td><td>{}</td>", zone.id, zone.names, zone.foreign_sets);
        html!(out, r#"<td class="message">{}</td></tr>"#, message);
    }
    end_table(out);
    if zones.len() > MAX_ZONES {
        html!(
            out,
            r#"<p class="quiet">At most {} of {} zones are shown. Search to find others.</p>"#,
            MAX_ZONES,
            zones.len()
        );
    }
}

fn search_form(out: &mut String, names: &Names, search: &Search) {
    html!(out, r#"<form role="search" action="./#names"><input type="search" name="q" value="{}""#, search.q);
    html!(out, r#"aria-label="Search the names" placeholder="Name, object, zone or state">"#);
    html!(out, r#"<input type="hidden" name="state" value="{}"><button>Search</button></form>"#, search.state);
    html!(out, r#"<nav aria-label="Filter by state">"#);
    let states = Health::ALL.map(|health| (health.word(), health.word(), names.tally.count(health)));
    for (state, label, count) in [("", "all", names.tally.total())].into_iter().chain(states) {
        let is_current = state == search.state;
        html!(out, r#"<a href="{}" aria-current="{}">{} {}</a>"#, search.link(state, 1), is_current, count, label);
    }
    html!(out, "</nav>");
}

fn name_table(out: &mut String, names: &Names, search: &Search) {
    html!(out, r#"<h2 id="names">Names</h2><div class="tools">"#);
    search_form(out, names, search);
    html!(out, "</div>");
    let found = search.matches(&names.rows);
    if found.is_empty() {
        html!(out, r#"<p class="quiet">No name matches."#);
        if let Some(name) = Name::parse(&search.q).ok().filter(|name| name.labels().count() > 1) {
            html!(
                out,
                r#"<a href="trace?name={}">Find out why {} is not published.</a>"#,
                in_query(name.as_str()),
                name
            );
        }
        return html!(out, "</p>");
    }
    let pages = found.len().div_ceil(ROWS_PER_PAGE);
    let page = search.page.clamp(1, pages);
    begin_table(out, "rows", &["Name", "State", "Source", "Zone", "Message"]);
    for row in found.iter().skip((page - 1) * ROWS_PER_PAGE).take(ROWS_PER_PAGE) {
        html!(out, "<tr><td>");
        name_link(out, &row.name);
        html!(out, "</td><td>");
        badge(out, row.health, &row.state);
        html!(out, "</td><td>{}</td><td>{}</td>", row.object, row.zone.as_ref().map_or("", |zone| &zone.0));
        html!(out, r#"<td class="message">{}</td></tr>"#, row.message);
    }
    end_table(out);
    html!(
        out,
        r#"<nav aria-label="Pages"><span class="quiet">{}, page {} of {}</span>"#,
        counted(found.len(), "name"),
        page,
        pages
    );
    if page > 1 {
        html!(out, r#"<a rel="prev" href="{}">Previous</a>"#, search.link(&search.state, page - 1));
    }
    if page < pages {
        html!(out, r#"<a rel="next" href="{}">Next</a>"#, search.link(&search.state, page + 1));
    }
    html!(out, "</nav>");
}

pub fn change_table(out: &mut String, changes: Vec<(Timestamp, &Activity)>) {
    if changes.is_empty() {
        return html!(out, r#"<p class="quiet">None that this process remembers.</p>"#);
    }
    begin_table(out, "changes", &["Time", "Name", "Result", "Change"]);
    for (at, activity) in changes {
        html!(out, "<tr><td>{}</td><td>", time(at));
        name_link(out, activity.name.as_str());
        html!(out, "</td><td>");
        match activity.error {
            Some(_) => badge(out, Health::Broken, "Refused"),
            None => badge(out, Health::Good, "Written"),
        }
        html!(out, r#"</td><td class="message">"#);
        let changes = activity.changes.iter().map(|change| excerpt(&change.to_string()));
        changes.chain(activity.error.clone()).for_each(|line| html!(out, "<div>{}</div>", line));
        html!(out, "</td></tr>");
    }
    end_table(out);
}
