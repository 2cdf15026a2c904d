//! The targets, grouped by the crate that they test.

mod corefile;
mod flags;
mod manifests;
mod ownership;
mod query;
mod sources;
mod values;
mod zone_file;

use zonewright_core::Name;

use crate::Target;

pub const TARGETS: &[Target] = &[
    values::NAME,
    values::LABELS,
    values::VALUE,
    values::WIRE_VALUE,
    values::DURATION,
    ownership::MARK,
    ownership::REGISTRY,
    zone_file::ZONE_FILE,
    corefile::COREFILE,
    corefile::PLUGIN,
    flags::FLAGS,
    manifests::MANIFEST,
    sources::SELECTOR,
    sources::TEMPLATE,
    sources::OBJECTS,
    query::QUERY,
];

fn seeds(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

fn text(input: &[u8]) -> Option<&str> {
    str::from_utf8(input).ok()
}

fn example() -> Name {
    Name::from_stored("example.com")
}

/// With a byte order mark, in UTF-16, and with carriage returns.
fn as_windows_saves(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

/// The text, unless it shows signs of another encoding or of other line ends.
fn unix_text(input: &[u8]) -> Option<&str> {
    text(input).filter(|text| !text.contains(['\0', '\r', '\u{feff}']))
}
