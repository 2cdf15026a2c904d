//! Domain names in one canonical spelling.

use std::borrow::Borrow;
use std::fmt::{self, Write};
use std::str::FromStr;

use arcstr::ArcStr;

/// The longest label, in bytes.
pub const MAX_LABEL: usize = 63;
/// The longest name, in bytes, without its final dot.
pub const MAX_NAME: usize = 253;

/// An absolute domain name: ASCII, lower case, no final dot. The root is the empty string.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(ArcStr);

/// Why a text is not a domain name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    /// There is nothing, or only a dot.
    #[error("the name is empty")]
    Empty,
    /// Two dots are adjacent, or one is in front.
    #[error("it has an empty label; remove the extra dot")]
    EmptyLabel,
    /// A label has this many bytes, which is over [`MAX_LABEL`].
    #[error("a label has {0} bytes; shorten it to {MAX_LABEL}")]
    LongLabel(usize),
    /// The name has this many bytes, which is over [`MAX_NAME`].
    #[error("it has {0} bytes; shorten it to {MAX_NAME}")]
    LongName(usize),
    /// A label holds this character.
    #[error("it holds {0:?}; use letters, digits, '-' and '_'")]
    Character(char),
    /// There is white space inside, as between two names.
    #[error("it holds white space; use letters, digits, '-' and '_', and a comma between names")]
    Space,
    /// A `*` is not the whole first label.
    #[error("'*' may only be the whole first label")]
    Wildcard,
    /// The Unicode name has no ASCII form.
    #[error("it is not a valid international name; check its spelling, or give its xn-- form")]
    International,
}

impl Name {
    /// The name above all others, which is displayed as `.`.
    pub fn root() -> Self {
        Self(ArcStr::new())
    }

    /// Reads a name that a person wrote: any case, Unicode, with or without a final dot.
    pub fn parse(text: &str) -> Result<Self, NameError> {
        let text = text.trim();
        // Punycode takes quadratic time, so refuse first what could never fit.
        if text.len() > 4 * MAX_NAME {
            return Err(NameError::LongName(text.len()));
        }
        let mut ascii = if text.is_ascii() {
            text.to_ascii_lowercase()
        } else {
            idna::domain_to_ascii_cow(text.as_bytes(), idna::AsciiDenyList::EMPTY)
                .map_err(|_| NameError::International)?
                .into_owned()
        };
        if ascii.ends_with('.') {
            ascii.pop();
        }
        if ascii.is_empty() {
            return Err(NameError::Empty);
        }
        // RFC 2317 names part of a network with a slash. Anywhere else, a slash shows a URL.
        let is_reverse = ascii.ends_with(".arpa");
        for (position, label) in ascii.split('.').enumerate() {
            check_label(label, position == 0, is_reverse)?;
        }
        if ascii.len() > MAX_NAME {
            return Err(NameError::LongName(ascii.len()));
        }
        Ok(Self(ascii.into()))
    }

    /// Takes a name as a server stores it. Other writers may use any byte, as a decimal `\DDD`
    /// escape.
    pub fn from_stored(text: &str) -> Self {
        // Without an early exit, this is checked many bytes at a time.
        if text.bytes().fold(true, |is_canonical, byte| {
            is_canonical & (byte != b'\\') & !byte.is_ascii_uppercase()
        }) {
            return Self(text.strip_suffix('.').unwrap_or(text).into());
        }
        let text = text
            .replace("\\\\", "\\092")
            .replace("\\.", "\\046")
            .to_ascii_lowercase();
        Self(text.strip_suffix('.').unwrap_or(&text).into())
    }

    /// Builds a name from the raw labels of a DNS message.
    pub fn from_labels<'a>(labels: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut text = String::new();
        spell(labels, &mut text);
        Self(text.into())
    }

    /// The canonical spelling, without a final dot.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name with its final dot.
    pub fn fqdn(&self) -> String {
        [&self.0, "."].concat()
    }

    /// The name as people read it, with `xn--` labels decoded.
    pub fn to_unicode(&self) -> String {
        idna::domain_to_unicode(&self.0).0
    }

    /// Whether the name has no labels.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the first label is `*`.
    pub fn is_wildcard(&self) -> bool {
        self.labels().next() == Some("*")
    }

    /// Whether the name, and each of its labels, fits in a DNS message.
    pub fn fits(&self) -> bool {
        self.0.len() <= MAX_NAME
            && self
                .labels()
                .all(|label| (1..=MAX_LABEL).contains(&label.len()))
    }

    /// The labels, leftmost first.
    pub fn labels(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split_terminator('.')
    }

    /// This name and each one above it, down to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        ancestors(&self.0)
    }

    /// The name without its first label; `None` for the root.
    pub fn parent(&self) -> Option<Self> {
        self.ancestors().nth(1).map(|parent| Self(parent.into()))
    }

    /// The name with `labels` put in front.
    pub fn child(&self, labels: &str) -> Result<Self, NameError> {
        Self::parse(&format!("{labels}.{}", self.0))
    }

    /// Whether this is `zone` or lies below it.
    pub fn is_within(&self, zone: &Self) -> bool {
        self.relative_to(zone).is_some()
    }

    /// Whether this lies strictly below `zone`.
    pub fn is_below(&self, zone: &Self) -> bool {
        self.relative_to(zone)
            .is_some_and(|labels| !labels.is_empty())
    }

    /// The labels in front of `zone`: empty at its apex, `None` outside it.
    pub fn relative_to(&self, zone: &Self) -> Option<&str> {
        match self.0.strip_suffix(zone.as_str())? {
            rest if rest.is_empty() || zone.is_root() => Some(rest),
            rest => rest.strip_suffix('.'),
        }
    }

    /// Appends the uncompressed wire form.
    pub fn write_wire(&self, out: &mut Vec<u8>) {
        write_wire(&self.0, out);
    }
}

/// Appends the uncompressed wire form of a name in its canonical spelling. Only an escape makes it
/// allocate.
pub fn write_wire(name: &str, out: &mut Vec<u8>) {
    for label in name.split_terminator('.') {
        let unescaped = label
            .contains('\\')
            .then(|| crate::rdata::unescape(label))
            .flatten();
        let bytes = unescaped.as_deref().unwrap_or(label.as_bytes());
        let length = bytes.len().min(MAX_LABEL);
        out.push(length as u8);
        out.extend_from_slice(&bytes[..length]);
    }
    out.push(0);
}

/// Appends the canonical spelling of the name with these raw labels.
pub fn spell<'a>(labels: impl IntoIterator<Item = &'a [u8]>, text: &mut String) {
    for (position, label) in labels.into_iter().enumerate() {
        if position > 0 {
            text.push('.');
        }
        for byte in label.iter().map(u8::to_ascii_lowercase) {
            if is_plain(byte) || byte == b'*' || byte == b'/' {
                text.push(char::from(byte));
            } else {
                let _ = write!(text, "\\{byte:03}");
            }
        }
    }
}

/// A name in its canonical spelling and each one above it, down to the root.
pub fn ancestors(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| {
        (!name.is_empty()).then(|| name.split_once('.').map_or("", |(_, rest)| rest))
    })
}

fn is_plain(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_')
}

fn check_label(label: &str, is_first: bool, is_reverse: bool) -> Result<(), NameError> {
    match label
        .bytes()
        .find(|byte| !(is_plain(*byte) || (is_reverse && *byte == b'/')))
    {
        Some(byte) if byte.is_ascii_whitespace() => Err(NameError::Space),
        Some(b'*') if is_first && label == "*" => Ok(()),
        Some(b'*') => Err(NameError::Wildcard),
        Some(other) => Err(NameError::Character(char::from(other))),
        None if label.is_empty() => Err(NameError::EmptyLabel),
        None if label.len() > MAX_LABEL => Err(NameError::LongLabel(label.len())),
        None => Ok(()),
    }
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        Self::parse(text)
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.is_root() { "." } else { &self.0 })
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Name {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> Name {
        Name::parse(text).unwrap()
    }

    #[test]
    fn spellings_of_one_name_are_equal() {
        assert_eq!(name(" Web.Example.COM. ").as_str(), "web.example.com");
        assert_eq!(
            name("0/25.2.0.192.in-addr.arpa."),
            Name::from_labels(["0/25", "2", "0", "192", "in-addr", "arpa"].map(str::as_bytes))
        );
        assert_eq!(
            name("*._x.Bücher.example。").as_str(),
            "*._x.xn--bcher-kva.example"
        );
        assert_eq!(name("xn--bcher-kva.example").to_unicode(), "bücher.example");
    }

    #[test]
    fn bad_names_say_what_is_wrong() {
        let label = "x".repeat(63);
        assert!(Name::parse(&format!("{label}.example")).is_ok());
        for (text, error) in [
            (".", NameError::Empty),
            ("a..b", NameError::EmptyLabel),
            ("a.b..", NameError::EmptyLabel),
            ("bad!name.example", NameError::Character('!')),
            ("a.example\nb.example", NameError::Space),
            ("example.com/path", NameError::Character('/')),
            ("a.*.b", NameError::Wildcard),
            ("a*.b", NameError::Wildcard),
            (&format!("x{label}.example"), NameError::LongLabel(64)),
            (&[label.as_str(); 4].join("."), NameError::LongName(255)),
        ] {
            assert_eq!(Name::parse(text), Err(error), "{text}");
        }
    }

    #[test]
    fn zones_end_at_label_boundaries() {
        let zone = name("example.com");
        assert_eq!(name("a.b.example.com").relative_to(&zone), Some("a.b"));
        assert!(zone.is_within(&zone) && !zone.is_below(&zone));
        assert!(!name("badexample.com").is_within(&zone));
        assert!(zone.is_below(&Name::root()));
        assert_eq!(
            zone.ancestors().collect::<Vec<_>>(),
            ["example.com", "com", ""]
        );
    }

    #[test]
    fn odd_bytes_survive_the_wire() {
        let odd = Name::from_labels([b"My Printer.1".as_slice(), b"lan"]);
        assert_eq!(odd, Name::from_stored("My\\032Printer\\.1.lan."));
        assert_eq!(
            Name::from_labels([b"a\\".as_slice(), b"lan"]),
            Name::from_stored("a\\\\.lan.")
        );
        let mut wire = Vec::new();
        odd.write_wire(&mut wire);
        assert_eq!(wire, b"\x0cmy printer.1\x03lan\0");
    }
}
