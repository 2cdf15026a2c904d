//! What an ExternalDNS's command line comes to, for moving it to `run`.

use secrecy::SecretString;
use zonewright_catalog::flags::{self as providers, Container, Context, Translation};
use zonewright_core::ExternalDnsRules;
use zonewright_index::Index;

use crate::flags::{self, OwnershipSettings, Process};

pub struct Setup {
    /// Reads objects as that ExternalDNS does.
    pub index: Index,
    pub rules: ExternalDnsRules,
    pub owner: String,
    pub txt_key: Option<SecretString>,
    pub provider: Translation,
    pub context: Context,
}

impl Setup {
    /// Without a `container`, variables and files are this process's.
    pub fn read(arguments: Vec<String>, container: Option<Container>) -> anyhow::Result<Self> {
        let variable = |name: &str| {
            container.as_ref().map_or_else(
                || std::env::var(name).ok(),
                |container| container.variables.get(name).cloned(),
            )
        };
        let given = zonewright_flags::parse(&flags::groups(), arguments, variable)?;
        let name = Process::read(&given)?.provider.unwrap_or_default();
        let wiring = providers::find(&name)?;
        let refusals = given
            .review(&name)
            .err()
            .map(|refusals| refusals.to_string())
            .unwrap_or_default();
        let OwnershipSettings { writer, rules } = OwnershipSettings::read(&given, &name)?;
        let index = flags::index(&given, &name)?;
        let txt_key = given.value("txt_encrypt_aes_key")?;
        let context = Context::new(given, &name).within(container);
        let mut provider = (wiring.translate)(&context)?;
        provider.notes.extend(refusals.lines().map(str::to_owned));
        Ok(Self {
            index,
            rules,
            owner: writer.owner.to_string(),
            txt_key,
            provider,
            context,
        })
    }
}
