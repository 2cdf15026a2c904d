//! The page of one name: its trace, drawn as a chain.

use axum::http::StatusCode;
use zonewright_core::{Name, excerpt};

use super::html::{badge, document, html};
use super::memory::Memory;
use super::overview::change_table;
use crate::Trace;
use crate::trace::{Line, Step};

pub fn page(memory: &Memory, text: &str) -> (StatusCode, String) {
    let problem = match Name::parse(text) {
        Ok(name) => return (StatusCode::OK, draw(memory, &name)),
        Err(problem) => problem,
    };
    let page = document("Not a hostname", |out| {
        html!(out, "<h1>Not a hostname</h1>");
        html!(out, r#"<p class="notice failing"><code>{}</code> cannot be published: {}</p>"#, excerpt(text), problem);
    });
    (StatusCode::BAD_REQUEST, page)
}

fn draw(memory: &Memory, name: &Name) -> String {
    let trace = Trace::gather(&memory.engine, &memory.names().reports, name);
    let diagnosis = trace.diagnosis();
    document(name.as_str(), |out| {
        html!(out, "<h1>{}</h1>", trace.name);
        trace.notes.iter().for_each(|note| html!(out, r#"<p class="quiet">{}</p>"#, note));
        html!(out, r#"<div class="notice {}"><strong>{}</strong>"#, diagnosis.health.word(), diagnosis.headline());
        diagnosis.remedy.iter().for_each(|remedy| html!(out, "<p>{}</p>", remedy));
        html!(out, r#"</div><ol class="chain">"#);
        trace.steps().iter().for_each(|step| draw_step(out, step));
        html!(out, "</ol><h2>Recent changes</h2>");
        let changes = memory.changes.lock().clone();
        let of_name = changes.iter().filter(|(_, activity)| activity.name == trace.name);
        change_table(out, of_name.map(|(at, activity)| (*at, &**activity)).collect());
    })
}

fn draw_step(out: &mut String, step: &Step) {
    html!(out, r#"<li class="{}"><h2>"#, step.health.word());
    badge(out, step.health, step.link.title());
    html!(out, "</h2>");
    for line in &step.lines {
        match line {
            Line::Subject(text) => html!(out, "<h3>{}</h3>", text),
            Line::Detail(text) => html!(out, "<p>{}</p>", text),
        }
    }
    html!(out, "</li>");
}
