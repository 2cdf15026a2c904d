//! Names, times and values, from their zone-file spelling to the absolute one that the core reads.

use zonewright_core::name::{MAX_LABEL, MAX_NAME};
use zonewright_core::rdata::generic_bytes;
use zonewright_core::rdata::unescape;
use zonewright_core::{MAX_TTL, Name, Rdata, RecordType, excerpt};

use super::{Fault, ProblemKind};

const SIGNERS_TYPES: [&str; 6] = [
    "RRSIG",
    "NSEC",
    "NSEC3",
    "NSEC3PARAM",
    "ZONEMD",
    "TYPE65534",
];

pub(super) fn read(
    mnemonic: &str,
    words: &[&str],
    origin: Option<&Name>,
) -> Result<(RecordType, Rdata), Fault> {
    let rtype = record_type(&mnemonic.to_ascii_uppercase())?;
    let words = match words {
        [] => return Err(format!("the {rtype} record has no value").into()),
        ["\\#", ..] => return Ok((rtype, generic(rtype, &words.join(" "))?)),
        // cli53: the type, the target, the target's hosted zone, and whether to evaluate its
        // health.
        [_, target, _, _] if rtype == RecordType::Alias => std::slice::from_ref(target),
        _ => words,
    };
    let spelled = words.iter().enumerate().map(|(at, word)| match rtype {
        RecordType::Txt | RecordType::Spf if !word.starts_with('"') => Ok(format!("\"{word}\"")),
        RecordType::Soa if at > 2 => ttl(word).map(|seconds| seconds.to_string()),
        _ if is_name(rtype, at) => absolute(word, origin),
        _ => Ok((*word).to_owned()),
    });
    let spelled = spelled.collect::<Result<Vec<_>, _>>()?;
    let error = match Rdata::parse(rtype, &spelled.join(" ")) {
        Ok(value) => return Ok((rtype, value)),
        Err(error) => error,
    };
    let kind = if a_server_would_load(rtype, spelled) {
        ProblemKind::Unsupported
    } else {
        ProblemKind::Invalid
    };
    Err(Fault(kind, error.to_string()))
}

/// Whether a value fails only our own rules: those on its size, and on what a host name may hold.
fn a_server_would_load(rtype: RecordType, mut words: Vec<String>) -> bool {
    for (at, word) in words.iter_mut().enumerate() {
        if is_name(rtype, at)
            && raw_name(&word.replace(
                |letter: char| letter.is_ascii_punctuation() && !"\\.".contains(letter),
                "x",
            ))
            .is_some()
        {
            "host.example.".clone_into(word);
        }
    }
    !matches!(
        Rdata::from_stored(rtype, &words.join(" ")),
        Rdata::Opaque(_)
    )
}

fn record_type(mnemonic: &str) -> Result<RecordType, Fault> {
    match RecordType::from_stored(mnemonic) {
        rtype if rtype.is_publishable() || rtype == RecordType::Soa => Ok(rtype),
        _ if SIGNERS_TYPES.contains(&mnemonic) => Err(Fault(
            ProblemKind::Signature,
            format!("{mnemonic} records are made by whoever signs the zone"),
        )),
        rtype if rtype.code() != 0 => Err(Fault(
            ProblemKind::Unsupported,
            format!("{} records cannot be published", excerpt(mnemonic)),
        )),
        _ => Err(format!(
            "{:?} is not a record type; write name, TTL, IN, type and value",
            excerpt(mnemonic)
        )
        .into()),
    }
}

fn is_name(rtype: RecordType, position: usize) -> bool {
    use RecordType::*;
    matches!(
        (rtype, position),
        (Cname | Alias | Dname | Ns | Ptr | Rp | Soa, 0)
            | (Mx | Https | Svcb | Rp | Soa, 1)
            | (Srv, 3)
            | (Naptr, 5)
    )
}

/// A value in the generic form of RFC 3597.
fn generic(rtype: RecordType, text: &str) -> Result<Rdata, String> {
    let wire = generic_bytes(text)
        .ok_or("after \\#, give the length and that many bytes in hexadecimal")?;
    let value = Rdata::from_wire(rtype, &wire);
    Rdata::parse(rtype, &value.to_string())
        .ok()
        .filter(|parsed| *parsed == value)
        .ok_or_else(|| format!("these bytes are not a valid {rtype} value"))
}

/// Seconds, or numbers with units, such as `1h30m`.
pub(super) fn ttl(word: &str) -> Result<u32, String> {
    let seconds = word.parse().ok().or_else(|| {
        word.split_inclusive(|unit: char| !unit.is_ascii_digit())
            .try_fold(0_u32, |total, part| {
                let (number, unit) = part.split_at_checked(part.len() - 1)?;
                let units = [
                    ("s", 1),
                    ("m", 60),
                    ("h", 3600),
                    ("d", 86_400),
                    ("w", 604_800),
                ];
                let (_, scale) = units
                    .into_iter()
                    .find(|(known, _)| unit.eq_ignore_ascii_case(known))?;
                total.checked_add(number.parse::<u32>().ok()?.checked_mul(scale)?)
            })
    });
    let usage = || {
        format!(
            "{:?} is not a time; give up to {MAX_TTL} seconds, or units, as in 1h30m",
            excerpt(word)
        )
    };
    seconds
        .filter(|seconds| *seconds <= MAX_TTL)
        .ok_or_else(usage)
}

/// The name with its final dot.
fn absolute(word: &str, origin: Option<&Name>) -> Result<String, String> {
    let escapes = |rest: &str| rest.bytes().rev().take_while(|byte| *byte == b'\\').count();
    if word
        .strip_suffix('.')
        .is_some_and(|rest| escapes(rest) % 2 == 0)
    {
        return Ok(word.to_owned());
    }
    let unknown = || {
        format!(
            "{:?} is relative, and the zone is not known; put a $ORIGIN line above",
            excerpt(word)
        )
    };
    Ok(match origin.ok_or_else(unknown)? {
        origin if word == "@" => origin.fqdn(),
        origin if origin.is_root() => format!("{word}."),
        origin => format!("{word}.{}", origin.fqdn()),
    })
}

/// An owner may hold any byte, as the names of DNS-SD and of classless reverse zones do.
pub(super) fn owner(word: &str, origin: Option<&Name>) -> Result<Name, String> {
    // Route 53 spells a wildcard in octal.
    let starred = word
        .strip_prefix("\\052")
        .filter(|rest| rest.is_empty() || rest.starts_with('.'));
    let text = absolute(
        &starred.map_or_else(|| word.to_owned(), |rest| format!("*{rest}")),
        origin,
    )?;
    match Name::parse(&text) {
        Ok(name) => Ok(name),
        Err(_) if text == "." => Ok(Name::root()),
        Err(error) => {
            raw_name(&text).ok_or_else(|| format!("{:?} is not a name: {error}", excerpt(&text)))
        }
    }
}

fn raw_name(text: &str) -> Option<Name> {
    let is_plausible = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.*/+=@%#!&~".contains(&byte);
    if !text.contains('\\') && !text.bytes().all(is_plausible) {
        return None;
    }
    let text = text.replace("\\\\", "\\092").replace("\\.", "\\046");
    let labels: Vec<_> = text
        .split_terminator('.')
        .map(unescape)
        .collect::<Option<_>>()?;
    let fits = labels
        .iter()
        .all(|label| (1..=MAX_LABEL).contains(&label.len()))
        && labels.iter().map(|label| label.len() + 1).sum::<usize>() <= MAX_NAME + 1;
    fits.then(|| Name::from_labels(labels.iter().map(Vec::as_slice)))
}
