//! ExternalDNS's flags, and what they come to. A provider's own flags are beside its wiring.

mod ownership;
mod process;
mod sources;

use std::ffi::OsString;

use anyhow::anyhow;
use zonewright_catalog::flags as providers;
use zonewright_flags::{Given, Group};

pub(super) use self::ownership::OwnershipSettings;
pub(super) use self::process::{Kubernetes, Process};
pub(super) use self::sources::index;

pub(super) fn groups() -> Vec<&'static Group> {
    let general = [
        &process::PROCESS,
        &process::KUBERNETES,
        &sources::SOURCES,
        &sources::TARGETS,
        &ownership::OWNERSHIP,
    ];
    general.into_iter().chain(providers::groups()).collect()
}

/// Reads the arguments and this process's variables.
pub(super) fn parse(arguments: Vec<OsString>) -> anyhow::Result<Given> {
    let arguments: Result<Vec<_>, _> = arguments.into_iter().map(OsString::into_string).collect();
    let arguments = arguments.map_err(|_| anyhow!("an argument is not valid UTF-8"))?;
    let variable =
        |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    Ok(zonewright_flags::parse(&groups(), arguments, variable)?)
}

pub(super) fn help() -> String {
    format!(
        "Usage: zonewright external-dns --source=SOURCE --provider=PROVIDER [FLAGS]\n\nStands in \
         for ExternalDNS. Each flag is also a variable: --dry-run is \
         EXTERNAL_DNS_DRY_RUN.\nProviders: {}.\n{}",
        providers::names().join(", "),
        zonewright_flags::plain_help(&groups()),
    )
}

/// The page `docs/reference/external-dns-flags.md`.
pub(super) fn markdown() -> String {
    let providers = providers::names().join("`, `");
    format!(
        "{}\nThe providers are `{providers}`.\n{}",
        include_str!("preface.md"),
        zonewright_flags::markdown(&groups())
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_flag_has_one_row_and_a_valid_default() {
        let mut seen = BTreeSet::new();
        for flag in groups().into_iter().flat_map(|group| group.flags) {
            assert!(seen.insert(flag.field), "--{} has two rows", flag.name());
            assert_eq!((flag.check)(flag.default), Ok(()), "--{}", flag.name());
        }
    }
}
