//! Why a connector cannot go on for now.

use zonewright_api::FieldError;
use zonewright_kube::{ApiError, ApiErrorKind};

pub type Result<T, E = ConnectorError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConnectorError {
    /// A person must act.
    #[error("{0}")]
    Setup(String),
    /// A call failed, and may have landed.
    #[error("{0}")]
    Api(String),
    #[error("an object was changed while it was being edited")]
    Raced,
}

impl From<ApiError> for ConnectorError {
    fn from(error: ApiError) -> Self {
        let message = error.status_message.unwrap_or(error.message);
        match error.kind {
            ApiErrorKind::Conflict | ApiErrorKind::NotLeading => Self::Raced,
            ApiErrorKind::Forbidden => Self::Api(format!(
                "{message}; the Helm chart grants a connector's rights with \
                 operator.connector.enabled=true"
            )),
            _ => Self::Api(message),
        }
    }
}

impl From<FieldError> for ConnectorError {
    fn from(error: FieldError) -> Self {
        Self::Setup(error.to_string())
    }
}

impl ConnectorError {
    pub fn field(field: &str, problem: impl ToString) -> Self {
        FieldError::new(field, problem).into()
    }
}
