//! The parts that the pages share.

use std::fmt::Display;

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::cache::RecentChange;
use crate::Grade;

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub fn in_query(text: &str) -> impl Display {
    utf8_percent_encode(text, IN_QUERY)
}

pub fn time(at: Timestamp) -> impl Display {
    at.strftime("%Y-%m-%d %H:%M:%S UTC")
}

pub fn badge(grade: Grade, label: &str) -> Markup {
    html! {
        span.badge.(grade.word()) { span aria-hidden="true" { (grade.symbol()) } " " (label) }
    }
}

/// An international name is shown in both its forms.
pub fn name_link(name: &str) -> Markup {
    html! {
        a href={ "trace?name=" (in_query(name)) } { (name) }
        @if let Some(unicode) = in_unicode(name) { " " span.quiet { (unicode) } }
    }
}

pub fn in_unicode(name: &str) -> Option<String> {
    name.contains("xn--")
        .then(|| zonewright_core::Name::from_stored(name).to_unicode())
}

/// The host of a URL, or else the text itself.
pub fn host_of(text: &str) -> &str {
    text.split_once("://")
        .and_then(|(_, rest)| rest.split(['/', ':', '?', '#']).next())
        .unwrap_or(text)
}

pub fn table(id: &str, columns: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll {
            table id=(id) {
                thead { tr { @for column in columns { th scope="col" { (column) } } } }
                tbody { (rows) }
            }
        }
    }
}

pub fn recent_changes(changes: &[RecentChange]) -> Markup {
    let rows = html! {
        @for RecentChange { at, activity } in changes {
            tr {
                td { (time(*at)) }
                td { (name_link(activity.name.as_str())) }
                td {
                    @match activity.error {
                        Some(_) => (badge(Grade::Broken, "Refused")),
                        None if activity.reverts_an_edit => (badge(Grade::Waiting, "EditReverted")),
                        None => (badge(Grade::Good, "Written")),
                    }
                }
                td.message {
                    @for change in &activity.changes { div { (change) } }
                    @if let Some(error) = &activity.error { div { (error) } }
                }
            }
        }
    };
    html! {
        h2 { "Recent changes" }
        @if changes.is_empty() {
            p.quiet { "None that this process remembers." }
        } @else {
            (table("changes", &["Time", "Name", "Result", "Change"], rows))
        }
    }
}

/// Links are relative, so that the page also works below a proxy's prefix.
pub fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · zonewright" }
                link rel="stylesheet" href="style.css";
            }
            body {
                header {
                    a.brand href="./" { "zonewright" }
                    span { (env!("CARGO_PKG_VERSION")) }
                    a href="metrics" { "Metrics" }
                }
                main { (body) }
            }
        }
    };
    page.into_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_text_in_elements_attributes_and_links() {
        let link = name_link(r#""><b>&'"#).into_string();
        assert_eq!(
            link,
            "<a href=\"trace?name=%22%3E%3Cb%3E%26%27\">&quot;&gt;&lt;b&gt;&amp;'</a>"
        );
    }
}
