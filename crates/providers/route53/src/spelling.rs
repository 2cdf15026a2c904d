//! Route 53 escapes bytes in octal, where zone files use decimal.

use std::fmt::Write;

use zonewright_core::rdata::unescape;
use zonewright_core::{Name, Rdata, RecordType};

/// Rewrites each `\NNN` of one base in the other.
fn rebase(text: &str, from: u32, write: impl Fn(&mut String, u8) -> std::fmt::Result) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        out.push('\\');
        let byte = after
            .get(..3)
            .filter(|digits| !digits.starts_with('+'))
            .and_then(|digits| u8::from_str_radix(digits, from).ok());
        rest = match byte {
            Some(byte) => {
                let _ = write(&mut out, byte);
                &after[3..]
            }
            None => {
                let mut characters = after.chars();
                out.extend(characters.next());
                characters.as_str()
            }
        };
    }
    out + rest
}

fn to_octal(text: &str) -> String {
    rebase(text, 10, |out, byte| write!(out, "{byte:03o}"))
}

fn to_decimal(text: &str) -> String {
    rebase(text, 8, |out, byte| write!(out, "{byte:03}"))
}

pub fn read_name(text: &str) -> Name {
    let text = to_decimal(text).replace("\\.", "\\046");
    let labels: Vec<_> = text
        .split_terminator('.')
        .map(|label| unescape(label).unwrap_or_else(|| label.into()))
        .collect();
    Name::from_labels(labels.iter().map(Vec::as_slice))
}

pub fn write_name(name: &Name) -> String {
    to_octal(&name.fqdn())
}

pub fn read_value(rtype: RecordType, text: &str) -> Rdata {
    match Rdata::from_stored(rtype, &to_decimal(text)) {
        Rdata::Opaque(_) => Rdata::Opaque(text.into()),
        value => value,
    }
}

pub fn write_value(value: &Rdata) -> String {
    match value {
        Rdata::Opaque(text) => text.to_string(),
        value => to_octal(&value.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use zonewright_core::Txt;

    use super::*;

    #[test]
    fn escapes_are_octal() {
        assert_eq!(
            read_name(r"\052.a-\052.My\040Host.example.").as_str(),
            r"*.a-*.my\032host.example"
        );
        assert_eq!(
            write_name(&Name::from_stored(r"my\032host.example")),
            r"my\040host.example."
        );
        let value = Rdata::Txt(Txt::new(r#"é \101 ""#));
        assert_eq!(write_value(&value), r#""\303\251 \\101 \"""#);
        assert_eq!(read_value(RecordType::Txt, &write_value(&value)), value);
    }
}
