//! Which records may be changed, and how their ownership is stored.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use zonewright_core::ownership::{Affix, EncryptionKey, TxtRegistry, Writer};
use zonewright_core::{DomainFilter, ExternalDnsRules, Policy, RecordType};
use zonewright_flags::Given;

use super::sources;

const DYNAMODB: &str = "It belongs to `--registry=dynamodb`.";

zonewright_flags::group! {
    pub(super) const OWNERSHIP = "Scope and ownership";
    struct Flags {
        policy: Option<String> ["sync", "upsert-only", "create-only"]
            => "What may be done to our records. If left out, `upsert-only`, with a warning.";
        domain_filter: Vec<String> => "Manages only this domain and what is below it; with a leading dot, only below.";
        exclude_domains: Vec<String> => "Leaves out this domain.";
        regex_domain_filter: String => "Manages only names that match. Either pattern replaces both lists.";
        regex_domain_exclusion: String => "Leaves out names that match.";
        managed_record_types: Vec<String> = "A", "AAAA", "CNAME" => "The types to write and delete, in upper case.";
        exclude_record_types: Vec<String> => "Types to leave alone even so.";
        registry: String ["txt", "noop", "dynamodb", "aws-sd", "crd"] = "txt"
            => "Where ownership is stored; `dynamodb`, `aws-sd` and `crd` are refused.";
        txt_owner_id: String = "default" => "Names this installation in ownership records.";
        migrate_from_txt_owner: Option<String> => "Takes over this owner's records, where their names are wanted.";
        txt_prefix: Option<String> => "Starts the names of ownership records. It may hold `%{record_type}`.";
        txt_suffix: Option<String> => "Ends their first label instead.";
        txt_wildcard_replacement: Option<String> => "Stands for `*` in their names.";
        txt_encrypt_enabled: bool => "Encrypts new ownership records.";
        txt_encrypt_aes_key: Option<SecretString> => "32 bytes, or their base64. With it, encrypted records are read.";
    }
    needless {
        txt_new_format_only: bool => "Only the new format is written, as from v0.18; the old one is still read.";
        dynamodb_table: String = "external-dns" => DYNAMODB;
        dynamodb_region: String => DYNAMODB;
    }
}

/// What every zone is managed by.
pub(crate) struct OwnershipSettings {
    pub(crate) writer: Writer,
    pub(crate) rules: ExternalDnsRules,
}

impl OwnershipSettings {
    pub(crate) fn read(given: &Given, provider: &str) -> anyhow::Result<Self> {
        let flags = Flags::read(given)?;
        let mut managed_types = flags.managed_types();
        managed_types.extend(sources::implies_ptr(given, provider)?.then_some(RecordType::Ptr));
        ensure!(
            managed_types.contains(&RecordType::Ptr) || !sources::creates_ptr(given)?,
            "--create-ptr needs PTR among --managed-record-types"
        );
        let filter = flags.filter()?;
        let rules = ExternalDnsRules {
            fills_every_private_zone: false,
            registry: flags.registry()?,
            policy: flags.policy(),
            migrate_from: flags
                .migrate_from_txt_owner
                .filter(|old| *old != flags.txt_owner_id),
            managed_types,
            likely_apexes: filter.included().cloned().collect(),
            filters: vec![filter],
        };
        Ok(Self {
            writer: Writer::new(&flags.txt_owner_id, None),
            rules,
        })
    }
}

impl Flags {
    fn policy(&self) -> Policy {
        match self.policy.as_deref() {
            Some("sync") => Policy::Sync,
            Some("create-only") => Policy::CreateOnly,
            Some(_) => Policy::UpsertOnly,
            None => {
                tracing::warn!(
                    "no --policy was given, so it is upsert-only and nothing is deleted; see \
                     --policy=sync"
                );
                Policy::UpsertOnly
            }
        }
    }

    fn filter(&self) -> anyhow::Result<DomainFilter> {
        if self.regex_domain_filter.is_empty() && self.regex_domain_exclusion.is_empty() {
            return DomainFilter::lists(&self.domain_filter, &self.exclude_domains)
                .context("--domain-filter or --exclude-domains (repeat the flag for each domain)");
        }
        if !self.domain_filter.is_empty() || !self.exclude_domains.is_empty() {
            tracing::warn!(
                "--domain-filter and --exclude-domains have no effect beside a --regex-domain flag"
            );
        }
        DomainFilter::patterns(&self.regex_domain_filter, &self.regex_domain_exclusion)
            .context("--regex-domain-filter or --regex-domain-exclusion")
    }

    /// A word that ExternalDNS would not match matches nothing here either, or changing the image
    /// would change DNS.
    fn managed_types(&self) -> BTreeSet<RecordType> {
        let read = |flag: &str, words: &[String]| -> BTreeSet<RecordType> {
            let known = |word: &String| {
                let rtype = RecordType::publishable().find(|rtype| rtype.to_string() == *word);
                if rtype.is_none() {
                    tracing::warn!(
                        "--{flag}={word} has no effect; give one known type, in upper case, in \
                         each flag"
                    );
                }
                rtype
            };
            words.iter().filter_map(known).collect()
        };
        &read("managed-record-types", &self.managed_record_types)
            - &read("exclude-record-types", &self.exclude_record_types)
    }

    fn registry(&self) -> anyhow::Result<Option<TxtRegistry>> {
        match self.registry.as_str() {
            "txt" => {}
            "noop" => {
                tracing::info!(
                    "with --registry=noop every record in scope counts as ours, and --txt-* have \
                     no effect"
                );
                return Ok(None);
            }
            other => bail!(
                "--registry={other} is refused: ownership is kept only in the zone. Use \
                 --registry=txt; docs/guides/migration.md shows how to move to it"
            ),
        }
        self.check_owner()?;
        let key = self.txt_encrypt_aes_key.as_ref().map(|key| {
            let text = key.expose_secret();
            let key = EncryptionKey::parse(text).or_else(|| EncryptionKey::parse(text.trim()));
            key.context("--txt-encrypt-aes-key must be 32 bytes, or their standard base64")
        });
        ensure!(
            key.is_some() || !self.txt_encrypt_enabled,
            "--txt-encrypt-enabled needs --txt-encrypt-aes-key"
        );
        if self.txt_encrypt_enabled {
            tracing::warn!(
                "on a provider that deletes by exact value, such as Route 53 or Google, \
                 ExternalDNS cannot delete the ownership records that zonewright encrypts; see \
                 \"Back\" in docs/guides/migration.md"
            );
        }
        let affix = match (&self.txt_prefix, &self.txt_suffix) {
            (Some(_), Some(_)) => bail!("give --txt-prefix or --txt-suffix, not both"),
            (Some(prefix), None) => Affix::Prefix(part_of_name("txt-prefix", prefix)?),
            (None, Some(suffix)) => Affix::Suffix(part_of_name("txt-suffix", suffix)?),
            (None, None) => Affix::None,
        };
        let replacement = self.txt_wildcard_replacement.as_ref();
        Ok(Some(TxtRegistry {
            affix,
            wildcard_replacement: replacement
                .map(|text| part_of_name("txt-wildcard-replacement", text))
                .transpose()?,
            key: key.transpose()?,
            encrypt: self.txt_encrypt_enabled,
        }))
    }

    /// The value has no escaping, so these characters would make records that nobody can read back.
    fn check_owner(&self) -> anyhow::Result<()> {
        let owner = &self.txt_owner_id;
        ensure!(
            !owner.is_empty(),
            "--txt-owner-id cannot be empty; give a name that is unique to this installation"
        );
        ensure!(
            !owner
                .contains(|character: char| ",\"\\".contains(character) || character.is_control()),
            "--txt-owner-id cannot hold a comma, a quote, a backslash or a line break"
        );
        Ok(())
    }
}

fn part_of_name(flag: &str, text: &str) -> anyhow::Result<String> {
    let text = text.to_lowercase();
    let plain = text.replace("%{record_type}", "a");
    let allowed = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    ensure!(
        plain.chars().all(allowed) && !plain.contains(".."),
        "--{flag} becomes part of a name, so it may hold only letters, digits, '-', '_', single \
         dots and %{{record_type}}"
    );
    Ok(text)
}
