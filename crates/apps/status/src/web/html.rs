//! Writing HTML. Markup comes only from literals, and every value is escaped.

use std::fmt::{self, Display, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Health;

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Appends markup to a `String`. `concat!` rules out `{name}` captures, which would not be escaped.
macro_rules! html {
    ($out:expr, $markup:literal $(, $value:expr)* $(,)?) => {
        $out.push_str(&format!(concat!($markup, "\n") $(, $crate::web::html::Escaped(&$value))*))
    };
}
pub(super) use html;

pub struct Escaped<'a>(pub &'a dyn Display);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}

pub fn in_query(text: &str) -> impl Display {
    utf8_percent_encode(text, IN_QUERY)
}

pub fn badge(out: &mut String, health: Health, label: &str) {
    let (class, symbol) = (health.word(), health.symbol());
    html!(out, r#"<span class="badge {}"><span aria-hidden="true">{}</span> {}</span>"#, class, symbol, label);
}

pub fn name_link(out: &mut String, name: &str) {
    html!(out, r#"<a href="trace?name={}">{}</a>"#, in_query(name), name);
}

/// Opens a table, which [`end_table`] closes.
pub fn begin_table(out: &mut String, id: &str, columns: &[&str]) {
    html!(out, r#"<div class="scroll"><table id="{}"><thead><tr>"#, id);
    columns.iter().for_each(|column| html!(out, r#"<th scope="col">{}</th>"#, column));
    html!(out, "</tr></thead><tbody>");
}

pub fn end_table(out: &mut String) {
    html!(out, "</tbody></table></div>");
}

/// Links are relative, so that the page also works below a proxy's prefix.
pub fn document(title: &str, body: impl FnOnce(&mut String)) -> String {
    let mut out = String::new();
    html!(out, r#"<!doctype html><html lang="en"><head><meta charset="utf-8">"#);
    html!(out, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#);
    html!(out, r#"<title>{} · zonewright</title><link rel="stylesheet" href="style.css"></head><body>"#, title);
    html!(out, r#"<header><a class="brand" href="./">zonewright</a><span>{}</span>"#, env!("CARGO_PKG_VERSION"));
    html!(out, r#"<a href="metrics">Metrics</a></header><main>"#);
    body(&mut out);
    html!(out, "</main></body></html>");
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_text_in_elements_attributes_and_links() {
        let mut out = String::new();
        name_link(&mut out, r#""><b>&'"#);
        assert_eq!(out, "<a href=\"trace?name=%22%3E%3Cb%3E%26%27\">&#34;&#62;&#60;b&#62;&#38;&#39;</a>\n");
    }
}
