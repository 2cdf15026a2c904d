//! Where calls go, and where their keys come from.

use aws_config::default_provider::region::DefaultRegionChain;
use aws_config::meta::region::RegionProviderChain;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::provider::SharedCredentialsProvider;
use secrecy::ExposeSecret;
use zonewright_http::{Url, parse_url};
use zonewright_provider::{Error, ErrorKind, Result};

use crate::{Config, Credentials};

const DEFAULT_REGION: &str = "us-east-1";

pub struct Session {
    pub endpoint: Url,
    /// Route 53 is global within a partition, and signed for one region of it.
    pub signing_region: &'static str,
    pub sts_endpoint: Url,
    pub region: String,
    pub source: SharedCredentialsProvider,
}

impl Session {
    /// Finds now what would fail at the first call.
    pub fn check(config: &Config) -> Result<()> {
        config
            .endpoint
            .iter()
            .chain(&config.sts_endpoint)
            .try_for_each(|url| parse_url(url).map(drop))?;
        let is_plain = |region: &String| {
            region
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        if !config.region.iter().all(is_plain) {
            return Err(Error::new(
                ErrorKind::Refused,
                "the region is not valid; write it as eu-west-1 is written",
            ));
        }
        Ok(())
    }

    pub async fn new(config: &Config) -> Result<Self> {
        let (source, region) = source(config).await?;
        let (host, signing_region, domain) = partition_of(&region);
        let is_ambient = matches!(config.credentials, Credentials::Ambient { .. });
        let variable = |name: &str| {
            std::env::var(name)
                .ok()
                .filter(|url| is_ambient && !url.is_empty())
        };
        let wants_fips = variable("AWS_USE_FIPS_ENDPOINT")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let suffix = fips_suffix(signing_region, wants_fips)?;
        let choose = |given: &Option<String>, service: &str, default: String| {
            let ambient = || {
                variable(&format!("AWS_ENDPOINT_URL_{service}"))
                    .or_else(|| variable("AWS_ENDPOINT_URL"))
            };
            parse_url(&given.clone().or_else(ambient).unwrap_or(default))
        };
        Ok(Self {
            endpoint: choose(
                &config.endpoint,
                "ROUTE_53",
                format!("https://{host}{suffix}.{domain}"),
            )?,
            sts_endpoint: choose(
                &config.sts_endpoint,
                "STS",
                format!("https://sts{suffix}.{region}.{domain}"),
            )?,
            signing_region,
            region,
            source,
        })
    }
}

/// Route 53's host, the region that its calls are signed for, and the partition's domain.
fn partition_of(region: &str) -> (&'static str, &'static str, &'static str) {
    match region.split('-').collect::<Vec<_>>()[..] {
        ["cn", ..] => ("route53", "cn-northwest-1", "amazonaws.com.cn"),
        ["eusc", ..] => ("route53", "eusc-de-east-1", "amazonaws.eu"),
        ["us", "iso", ..] => ("route53", "us-iso-east-1", "c2s.ic.gov"),
        ["us", "isob", ..] => ("route53", "us-isob-east-1", "sc2s.sgov.gov"),
        ["us", "isof", ..] => ("route53", "us-isof-south-1", "csp.hci.ic.gov"),
        ["eu", "isoe", ..] => ("route53", "eu-isoe-west-1", "cloud.adc-e.uk"),
        ["us", "gov", ..] => ("route53.us-gov", "us-gov-west-1", "amazonaws.com"),
        _ => ("route53", DEFAULT_REGION, "amazonaws.com"),
    }
}

/// What follows a service's name in its host. GovCloud's usual hosts meet FIPS already.
fn fips_suffix(signing_region: &str, wants_fips: bool) -> Result<&'static str> {
    match signing_region {
        DEFAULT_REGION if wants_fips => Ok("-fips"),
        other if wants_fips && other != "us-gov-west-1" => Err(Error::new(
            ErrorKind::Refused,
            "Route 53 has no FIPS endpoint in this partition; unset AWS_USE_FIPS_ENDPOINT",
        )),
        _ => Ok(""),
    }
}

async fn source(config: &Config) -> Result<(SharedCredentialsProvider, String)> {
    let profile = match &config.credentials {
        Credentials::Ambient { profile } => profile,
        Credentials::Keys {
            access_key_id,
            secret_access_key,
            session_token,
        } => {
            let clean = |text: &str| text.trim_start_matches('\u{feff}').trim().to_owned();
            let token = session_token
                .as_ref()
                .map(|token| clean(token.expose_secret()));
            let keys = aws_credential_types::Credentials::new(
                clean(access_key_id),
                clean(secret_access_key.expose_secret()),
                token,
                None,
                "given",
            );
            return Ok((
                SharedCredentialsProvider::new(keys),
                config.region.as_deref().unwrap_or(DEFAULT_REGION).into(),
            ));
        }
    };
    let mut regions = DefaultRegionChain::builder();
    if let Some(profile) = profile {
        regions = regions.profile_name(profile);
    }
    let regions = RegionProviderChain::first_try(config.region.clone().map(Region::new))
        .or_else(regions.build());
    let region = regions
        .region()
        .await
        .unwrap_or(Region::from_static(DEFAULT_REGION));
    // As in AWS's command line, a profile that is asked for by name beats keys in the environment.
    let source = match profile {
        Some(profile) => {
            let settings = aws_config::provider_config::ProviderConfig::without_region()
                .with_region(Some(region.clone()));
            let provider =
                aws_config::profile::ProfileFileCredentialsProvider::builder().configure(&settings);
            Some(SharedCredentialsProvider::new(
                provider.profile_name(profile).build(),
            ))
        }
        None => aws_config::defaults(BehaviorVersion::latest())
            .region(region.clone())
            .load()
            .await
            .credentials_provider(),
    };
    Ok((
        source
            .ok_or_else(|| Error::new(ErrorKind::Credentials, "no AWS credentials were found"))?,
        region.to_string(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_chooses_its_partition() {
        assert_eq!(
            partition_of("us-isob-east-1"),
            ("route53", "us-isob-east-1", "sc2s.sgov.gov")
        );
        let suffixes = ["us-east-1", "us-gov-west-1", "cn-northwest-1"]
            .map(|region| fips_suffix(region, true).ok());
        assert_eq!(suffixes, [Some("-fips"), Some(""), None]);
        assert_eq!(
            partition_of("eu-west-1"),
            ("route53", "us-east-1", "amazonaws.com")
        );
        assert_eq!(
            partition_of("eusc-de-east-1"),
            ("route53", "eusc-de-east-1", "amazonaws.eu")
        );
        assert_eq!(
            partition_of("cn-north-1"),
            ("route53", "cn-northwest-1", "amazonaws.com.cn")
        );
        assert_eq!(
            partition_of("us-gov-east-1"),
            ("route53.us-gov", "us-gov-west-1", "amazonaws.com")
        );
    }
}
