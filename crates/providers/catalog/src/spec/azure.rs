use zonewright_api::provider::{Azure, AzureVisibility};
use zonewright_azure::{Cloud, Config, Credentials, Visibility};
use zonewright_core::Outcome;

use super::{Access, Connection, invalid};

pub fn connect(spec: &Azure, access: &Access<'_>) -> Result<Connection, Outcome> {
    let credentials = match (&spec.client_secret_ref, spec.tenant_id.clone(), spec.client_id.clone()) {
        (Some(secret), Some(tenant_id), Some(client_id)) => {
            Credentials::ClientSecret { tenant_id, client_id, secret: access.secret(secret)? }
        }
        (Some(_), ..) => return Err(invalid("clientSecretRef needs tenantID and clientID")),
        (None, tenant, client) => access.ambient(spec.ambient).map(|()| Credentials::ambient(tenant, client))?,
    };
    let named =
        Cloud::named(spec.cloud.as_deref().unwrap_or_default()).ok_or_else(|| invalid("the cloud is not known"))?;
    let mut config = Config {
        visibility: match spec.visibility {
            None | Some(AzureVisibility::Public) => Visibility::Public,
            Some(AzureVisibility::Private) => Visibility::Private,
            Some(AzureVisibility::Both) => Visibility::Both,
        },
        cloud: Cloud {
            endpoint: spec.url.clone().unwrap_or(named.endpoint),
            authority_host: spec.authority_url.clone().unwrap_or(named.authority_host),
            audience: spec.audience.clone().unwrap_or(named.audience),
        },
        ..Config::new(credentials, &spec.subscription_id, &spec.resource_group)
    };
    config.http.tls.ca = spec.ca_secret_ref.as_ref().map(|ca| access.text(ca)).transpose()?;
    config.http.egress = access.egress();
    zonewright_azure::Azure::new(config).map(Connection::new).map_err(invalid)
}
