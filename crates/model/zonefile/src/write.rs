//! Writes zone files.

use std::fmt::Write;

use zonewright_core::{Name, RecordSet};

/// The sets as a zone file, in the order given, one record a line. Servers expect the SOA first.
///
/// Owners are relative to `apex`, and names in values are absolute.
pub fn write<'a>(apex: &Name, sets: impl IntoIterator<Item = &'a RecordSet>) -> String {
    let mut text = format!("$ORIGIN {}\n", apex.fqdn());
    for set in sets {
        let owner = match set.name.relative_to(apex) {
            Some("") => "@".to_owned(),
            Some(labels) => labels.to_owned(),
            None => set.name.fqdn(),
        };
        for value in set.values.iter() {
            let _ = writeln!(text, "{owner} {} IN {} {value}", set.ttl, set.rtype);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use zonewright_core::{Rdata, RecordType};

    use super::*;

    fn set(name: &str, rtype: RecordType, values: &[&str]) -> RecordSet {
        let values = values
            .iter()
            .map(|value| Rdata::parse(rtype, value).unwrap());
        RecordSet::new(name.parse().unwrap(), rtype, 60, values)
    }

    #[test]
    fn each_value_is_one_line_whatever_it_holds() {
        let sets = [
            set("lan.example", RecordType::Mx, &["10 mail.lan.example"]),
            set(
                "*.a.lan.example",
                RecordType::A,
                &["192.0.2.2", "192.0.2.1"],
            ),
            set("t.lan.example", RecordType::Txt, &["a\"\n$INCLUDE x ; ("]),
            set("other.example", RecordType::Cname, &["lan.example"]),
        ];
        assert_eq!(
            write(&"lan.example".parse().unwrap(), &sets),
            r#"$ORIGIN lan.example.
@ 60 IN MX 10 mail.lan.example.
*.a 60 IN A 192.0.2.1
*.a 60 IN A 192.0.2.2
t 60 IN TXT "a\"\010$INCLUDE x ; ("
other.example. 60 IN CNAME lan.example.
"#
        );
    }
}
