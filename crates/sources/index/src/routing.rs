//! Routing and health checks, as a DNSRecord's fields or any object's annotations give them.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use zonewright_core::routing::{Geo, HealthCheck, Protocol, Routing};
use zonewright_core::{Hold, HoldCause, Name, WantedSet, excerpt, parse_duration};

use crate::annotations::{Annotations, mistyped};
use crate::json::shapes;

/// The annotation that names the protocol, and the start of those for the other settings.
pub(crate) const CHECK: &str = "health-check";
const CHECK_SETTINGS: &str = "port path host interval timeout failure-threshold success-threshold \
                              skip-verify headers-secret by-provider";
const MAX_PATH: usize = 1024;
const INTERVALS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3600)];
const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(10);
const LONGEST_DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

shapes! {
    #[serde(deny_unknown_fields)]
    pub(crate) struct RoutingSpec {
        shared: Option<bool>,
        weight: Option<i64>,
        geo: Option<String>,
        priority: Option<i64>,
    }

    #[serde(deny_unknown_fields)]
    pub(crate) struct CheckSpec {
        protocol: Option<String>,
        port: Option<i64>,
        path: Option<String>,
        host: Option<String>,
        interval: Option<String>,
        timeout: Option<String>,
        failure_threshold: Option<i64>,
        success_threshold: Option<i64>,
        skip_verify: Option<bool>,
        headers_secret_ref: Option<SecretRef>,
        by_provider: Option<bool>,
    }

    #[serde(deny_unknown_fields)]
    struct SecretRef {
        name: String,
    }
}

/// `None` if the specs ask for nothing. An error names the field and the fix.
pub(crate) fn read(
    spec: &RoutingSpec,
    check: Option<&CheckSpec>,
) -> Result<Option<Arc<Routing>>, String> {
    let routing = Routing {
        shared: spec.shared == Some(true),
        weight: number("the weight", spec.weight, 0, u8::MAX)?,
        geo: spec
            .geo
            .as_deref()
            .map(Geo::from_str)
            .transpose()
            .map_err(|error| format!("the geo {error}"))?,
        priority: number("the priority", spec.priority, 0, u16::MAX)?,
        check: check
            .map(CheckSpec::read)
            .transpose()
            .map_err(|problem| format!("the health check's {problem}"))?,
    };
    if spec.shared == Some(false) && routing.is_shared() {
        return Err(
            "a weight, geo or priority shares the name; remove those, or shared: false".into(),
        );
    }
    Ok((routing != Routing::default()).then(|| Arc::new(routing)))
}

pub(crate) fn annotated(annotations: &Annotations) -> Result<Option<Arc<Routing>>, Hold> {
    let routing = RoutingSpec {
        shared: switch(annotations, "shared")?,
        weight: whole(annotations, "weight")?,
        geo: annotations.get("geo").map(Into::into),
        priority: whole(annotations, "priority")?,
    };
    let problem = |problem| Hold::new(HoldCause::Invalid, format!("in its annotations, {problem}"));
    read(&routing, annotated_check(annotations)?.as_ref()).map_err(problem)
}

fn annotated_check(annotations: &Annotations) -> Result<Option<CheckSpec>, Hold> {
    let given = || annotations.keys().filter_map(|key| key.strip_prefix(CHECK));
    if given().next().is_none() {
        return Ok(None);
    }
    let is_known = |rest: &str| {
        CHECK_SETTINGS
            .split(' ')
            .any(|setting| rest.strip_prefix('-') == Some(setting))
    };
    if let Some(rest) = given().find(|rest| !rest.is_empty() && !is_known(rest)) {
        let known = CHECK_SETTINGS.replace(' ', ", ");
        let message = format!(
            "there is no annotation {CHECK}{}; after {CHECK}- give one of {known}",
            excerpt(rest)
        );
        return Err(Hold::new(HoldCause::Invalid, message));
    }
    let key = |setting: &str| format!("{CHECK}-{setting}");
    let text = |setting| {
        annotations
            .get(&key(setting))
            .map(|text| text.trim().to_owned())
    };
    Ok(Some(CheckSpec {
        protocol: annotations.get(CHECK).map(Into::into),
        port: whole(annotations, &key("port"))?,
        path: text("path"),
        host: text("host"),
        interval: text("interval"),
        timeout: text("timeout"),
        failure_threshold: whole(annotations, &key("failure-threshold"))?,
        success_threshold: whole(annotations, &key("success-threshold"))?,
        skip_verify: switch(annotations, &key("skip-verify"))?,
        headers_secret_ref: text("headers-secret").map(|name| SecretRef { name }),
        by_provider: switch(annotations, &key("by-provider"))?,
    }))
}

fn switch(annotations: &Annotations, key: &str) -> Result<Option<bool>, Hold> {
    parsed(annotations, key, "true or false")
}

fn whole(annotations: &Annotations, key: &str) -> Result<Option<i64>, Hold> {
    parsed(annotations, key, "a whole number")
}

fn parsed<T: FromStr>(
    annotations: &Annotations,
    key: &str,
    remedy: &str,
) -> Result<Option<T>, Hold> {
    let parse = |text: &str| {
        text.trim()
            .to_ascii_lowercase()
            .parse()
            .map_err(|_| mistyped(key, text, remedy))
    };
    annotations.get(key).map(parse).transpose()
}

fn number<T: TryFrom<i64> + Into<i64>>(
    what: &str,
    given: Option<i64>,
    least: i64,
    most: T,
) -> Result<Option<T>, String> {
    let most = most.into();
    let fit = |given: i64| {
        let fitting = T::try_from(given).ok().filter(|_| given >= least);
        fitting.ok_or_else(|| format!("{what} is {given}; give {least} to {most}"))
    };
    given.map(fit).transpose()
}

fn duration(
    what: &str,
    text: Option<&str>,
    [least, most]: [Duration; 2],
) -> Result<Option<Duration>, String> {
    let fit = |text| {
        let fitting = parse_duration(text)
            .ok()
            .filter(|given| (least..=most).contains(given));
        fitting.ok_or_else(|| {
            format!(
                "{what} is {:?}; give a duration from {least:?} to {most:?}",
                excerpt(text)
            )
        })
    };
    text.map(fit).transpose()
}

impl CheckSpec {
    fn read(&self) -> Result<HealthCheck, String> {
        let protocol = self.protocol()?;
        self.refuse_idle_settings(protocol)?;
        let port = match (number("port", self.port, 1, u16::MAX)?, protocol) {
            (Some(port), _) => port,
            (None, Protocol::Http) => 80,
            (None, Protocol::Https) => 443,
            (None, Protocol::Tcp) => return Err("port is missing; TCP needs one".into()),
        };
        let interval =
            duration("interval", self.interval.as_deref(), INTERVALS)?.unwrap_or(DEFAULT_INTERVAL);
        let timeout = duration(
            "timeout",
            self.timeout.as_deref(),
            [SHORTEST_TIMEOUT, interval],
        )?;
        Ok(HealthCheck {
            protocol,
            port,
            path: self.path()?,
            host: self.host.as_deref().map(host).transpose()?,
            interval,
            timeout: timeout.unwrap_or(LONGEST_DEFAULT_TIMEOUT.min(interval / 2)),
            failure_threshold: number("failure threshold", self.failure_threshold, 1, u8::MAX)?
                .unwrap_or(3),
            success_threshold: number("success threshold", self.success_threshold, 1, u8::MAX)?
                .unwrap_or(1),
            skip_verify: self.skip_verify == Some(true),
            headers_secret: self
                .headers_secret_ref
                .as_ref()
                .map(SecretRef::read)
                .transpose()?,
            by_provider: self.by_provider == Some(true),
        })
    }

    fn protocol(&self) -> Result<Protocol, String> {
        let usual = if self.port == Some(443) {
            "HTTPS"
        } else {
            "HTTP"
        };
        match self
            .protocol
            .as_deref()
            .unwrap_or(usual)
            .trim()
            .to_ascii_uppercase()
            .as_str()
        {
            "HTTP" => Ok(Protocol::Http),
            "HTTPS" => Ok(Protocol::Https),
            "TCP" => Ok(Protocol::Tcp),
            other => Err(format!(
                "protocol is {:?}; give HTTP, HTTPS or TCP",
                excerpt(other)
            )),
        }
    }

    fn path(&self) -> Result<String, String> {
        let path = self.path.as_deref().unwrap_or("/");
        let is_allowed =
            |byte: u8| byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@/?%".contains(&byte);
        if path.starts_with('/') && path.len() <= MAX_PATH && path.bytes().all(is_allowed) {
            return Ok(path.into());
        }
        Err(format!(
            "path is {:?}; start it with /, percent-encode it, and keep to {MAX_PATH} bytes",
            excerpt(path)
        ))
    }

    fn refuse_idle_settings(&self, protocol: Protocol) -> Result<(), String> {
        let by_provider = self.by_provider == Some(true);
        let has_headers = self.headers_secret_ref.is_some();
        let has_timing = self.interval.is_some() || self.timeout.is_some();
        let has_threshold = self.failure_threshold.or(self.success_threshold).is_some();
        Err(if protocol == Protocol::Tcp
            && (self.path.is_some() || self.host.is_some() || has_headers)
        {
            "path, host and headers mean nothing to TCP; remove them, or use HTTP"
        } else if protocol != Protocol::Https && self.skip_verify == Some(true) {
            "protocol has no certificate to skip; use HTTPS, or remove that setting"
        } else if by_provider && (has_timing || has_threshold || has_headers) {
            "interval, timeout, thresholds and headers cannot be set where the provider probes; \
             remove them"
        } else if by_provider && protocol == Protocol::Https && self.skip_verify != Some(true) {
            "certificate cannot be verified where the provider probes; say so with skipVerify"
        } else {
            return Ok(());
        }
        .into())
    }
}

fn host(text: &str) -> Result<Name, String> {
    let name = Name::parse(text)
        .ok()
        .filter(|name| !name.as_str().contains(['*', '\\']) && !name.is_root());
    name.ok_or_else(|| format!("host is {:?}; give a host name", excerpt(text)))
}

impl SecretRef {
    fn read(&self) -> Result<String, String> {
        let is_allowed =
            |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
        let name = &self.name;
        let is_valid = name.len() <= 253
            && name.starts_with(char::is_alphanumeric)
            && name.bytes().all(is_allowed);
        is_valid
            .then(|| name.clone())
            .ok_or_else(|| format!("Secret is {:?}; give a Secret's name", excerpt(name)))
    }
}

/// An object's annotations speak of its addresses. Its other sets are only shared along with them.
pub(crate) fn for_set(
    routing: Option<Arc<Routing>>,
    gives_addresses: bool,
) -> Option<Arc<Routing>> {
    match routing {
        Some(routing) if !gives_addresses => routing.is_shared().then(|| {
            Arc::new(Routing {
                shared: true,
                ..Routing::default()
            })
        }),
        routing => routing,
    }
}

/// Why the set's health check cannot be run at this name.
pub(crate) fn misfit(name: &Name, set: &WantedSet) -> Option<Hold> {
    let check = set.routing.as_ref()?.check.as_ref()?;
    let problem = if !set.rtype.gives_addresses() {
        format!(
            "a health check is for A, AAAA, CNAME and ALIAS; remove it from the {}",
            set.rtype
        )
    } else if check.by_provider && !set.rtype.is_address() {
        format!(
            "the provider probes only addresses; have the operator check the {}",
            set.rtype
        )
    } else if name.is_wildcard() && check.host.is_none() && check.protocol != Protocol::Tcp {
        "a wildcard is no Host to ask for; give the health check a host".into()
    } else {
        return None;
    };
    Some(Hold::new(HoldCause::Invalid, problem))
}
