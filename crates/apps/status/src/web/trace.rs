//! The page of one name: its trace, drawn as a chain.

use axum::http::StatusCode;
use maud::{Markup, html};
use zonewright_core::{Name, excerpt};

use super::cache::PageCache;
use super::html::{badge, document, recent_changes};
use crate::Trace;
use crate::trace::Line;

pub fn page(cache: &PageCache, text: &str) -> (StatusCode, String) {
    match Name::parse(super::html::host_of(text)) {
        Ok(name) => (StatusCode::OK, document(name.as_str(), chain(cache, &name))),
        Err(error) => {
            let body = html! {
                h1 { "Not a hostname" }
                p.notice.failing { code { (excerpt(text)) } " cannot be published: " (error) }
            };
            (StatusCode::BAD_REQUEST, document("Not a hostname", body))
        }
    }
}

fn chain(cache: &PageCache, name: &Name) -> Markup {
    let trace = Trace::gather(&cache.engine, &cache.names().reports, name);
    let diagnosis = trace.diagnosis();
    let mut changes = cache.changes();
    changes.retain(|change| change.activity.name == trace.name);
    html! {
        h1 { (trace.name) @if let Some(unicode) = super::html::in_unicode(trace.name.as_str()) { " " span.quiet { (unicode) } } }
        form role="search" action="trace" {
            input type="search" name="name" aria-label="Trace another name" placeholder="Another name, or a URL";
            button { "Trace" }
        }
        @for note in &trace.notes { p.quiet { (note) } }
        div.notice.(diagnosis.grade.word()) {
            strong { (diagnosis.headline()) }
            @if let Some(remedy) = &diagnosis.remedy { p { (remedy) } }
        }
        ol.chain {
            @for report in trace.stages() {
                li.(report.grade.word()) {
                    h2 { (badge(report.grade, report.stage.title())) }
                    @for line in &report.lines {
                        @match line {
                            Line::Subject(text) => h3 { (text) },
                            Line::Similar(name) => p { "similar: " (super::html::name_link(name)) },
                            Line::Detail(text) => p { (text) },
                        }
                    }
                }
            }
        }
        (recent_changes(&changes))
    }
}
