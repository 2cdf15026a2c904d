//! The flags of `run` for HTTPProxies, Domains and the admission webhook.

use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use zonewright_admission::{CertificateSource, Webhook};
use zonewright_core::{Name, parse_duration};
use zonewright_http_proxy::{Expiries, Serving, Settings, names};

use zonewright_process::http::ListenAddress;
use zonewright_runtime::Key;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// The class of the Gateways that HTTPProxies get [default: they get none]
    #[arg(long, value_name = "NAME", requires = "proxy_domain", value_parser = parse_object_name)]
    gateway_class: Option<String>,
    /// The domain of their generated hostnames; it must lie in a DNSZone of the operator's
    /// namespace
    #[arg(long, value_name = "DOMAIN", requires = "gateway_class", value_parser = parse_proxy_domain)]
    proxy_domain: Option<Name>,
    /// The ClusterIssuer of cert-manager that signs their certificates [default: no HTTPS]
    #[arg(long, value_name = "NAME", requires = "gateway_class", value_parser = parse_object_name)]
    certificate_issuer: Option<String>,
    /// A Gateway of that class, which proxies attach to by ListenerSets [default: each gets its
    /// own]
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "gateway_class", value_parser = parse_gateway)]
    proxy_gateway: Option<Key>,
    /// The port of their HTTP listeners
    #[arg(long, value_name = "PORT", requires = "gateway_class", default_value_t = 80, value_parser = clap::value_parser!(u16).range(1..))]
    proxy_http_port: u16,
    /// The port of their HTTPS listeners
    #[arg(long, value_name = "PORT", requires = "certificate_issuer", default_value_t = 443, value_parser = clap::value_parser!(u16).range(1..))]
    proxy_https_port: u16,
    /// The list of RDAP servers, from which a verified Domain's registration is looked up; or off
    #[arg(long, value_name = "URL", default_value = "https://data.iana.org/rdap/dns.json", value_parser = parse_bootstrap)]
    rdap_bootstrap: Bootstrap,
    /// How often the proof of a verified Domain is checked again
    #[arg(long, value_name = "DURATION", default_value = "6h", value_parser = parse_period)]
    domain_recheck: Duration,
    /// How long a Domain stays verified after its proof has gone
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = parse_period)]
    domain_grace: Duration,
    /// The port that a Domain's HTTP proof is fetched from
    #[arg(long, value_name = "PORT", default_value_t = 80, value_parser = clap::value_parser!(u16).range(1..))]
    http_proof_port: u16,
    /// Where to serve the admission webhook [default: nowhere]
    #[arg(long, value_name = "ADDRESS")]
    webhook_address: Option<ListenAddress>,
    /// The ValidatingWebhookConfiguration that gets the webhook's own certificate
    #[arg(
        long,
        value_name = "NAME",
        requires = "webhook_address",
        default_value = "zonewright"
    )]
    #[arg(value_parser = parse_object_name)]
    webhook_configuration: String,
    /// A folder with tls.crt and tls.key, to serve instead of a certificate of our own
    #[arg(
        long,
        value_name = "FOLDER",
        requires = "webhook_address",
        conflicts_with = "webhook_configuration"
    )]
    webhook_cert_dir: Option<PathBuf>,
}

impl Args {
    pub fn proxy_settings(&self, expiries: Expiries) -> Settings {
        let serving = self
            .gateway_class
            .clone()
            .zip(self.proxy_domain.clone())
            .map(|(gateway_class, domain)| Serving {
                gateway_class,
                domain,
                issuer: self.certificate_issuer.clone(),
                shared_gateway: self.proxy_gateway.clone(),
                http_port: self.proxy_http_port,
                https_port: self.proxy_https_port,
            });
        Settings {
            serving,
            recheck: self.domain_recheck,
            grace: self.domain_grace,
            http_proof_port: self.http_proof_port,
            rdap_bootstrap: self.rdap_bootstrap.0.clone(),
            expiries,
        }
    }

    /// Binds the webhook's address, if one is given.
    pub fn webhook(self) -> anyhow::Result<Option<Webhook>> {
        let Some(address) = self.webhook_address else {
            return Ok(None);
        };
        let listener = address
            .bind(TcpListener::bind)
            .with_context(|| format!("cannot serve the webhook on {address}"))?;
        let own = CertificateSource::Own {
            configuration: self.webhook_configuration,
        };
        Webhook::new(
            listener,
            self.webhook_cert_dir
                .map_or(own, CertificateSource::Mounted),
        )
        .map(Some)
    }
}

fn parse_object_name(text: &str) -> Result<String, &'static str> {
    let is_allowed =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    let is_valid = (1..=240).contains(&text.len()) && text.bytes().all(is_allowed);
    is_valid
        .then(|| text.to_owned())
        .ok_or("give 1 to 240 lower-case letters, digits, hyphens and dots")
}

#[derive(Clone, Debug)]
struct Bootstrap(Option<url::Url>);

fn parse_bootstrap(text: &str) -> Result<Bootstrap, &'static str> {
    let url = text
        .parse::<url::Url>()
        .ok()
        .filter(|url| url.scheme().starts_with("http"));
    (url.is_some() || text == "off")
        .then_some(Bootstrap(url))
        .ok_or("give an http or https URL, or off")
}

fn parse_gateway(text: &str) -> Result<Key, &'static str> {
    let (namespace, name) = text.split_once('/').ok_or("give NAMESPACE/NAME")?;
    Ok(Key::new(
        parse_object_name(namespace)?,
        parse_object_name(name)?,
    ))
}

fn parse_proxy_domain(text: &str) -> Result<Name, String> {
    let domain = names::host("", text).map_err(|error| error.problem)?;
    let has_room = domain.child(&"x".repeat(names::MAX_LABEL)).is_ok();
    has_room
        .then_some(domain)
        .ok_or_else(|| "it leaves no room for a label in front; give a shorter one".into())
}

fn parse_period(text: &str) -> Result<Duration, String> {
    let period = parse_duration(text).map_err(|error| error.to_string())?;
    let is_sensible = (1..=366 * 24 * 3600).contains(&period.as_secs());
    is_sensible
        .then_some(period)
        .ok_or_else(|| "give 1s to 366d".into())
}
