//! Why a connector cannot go on for now.

use zonewright_api::FieldError;

pub type Result<T, E = Trouble> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trouble {
    /// A person must act.
    #[error("{0}")]
    Setup(String),
    /// A call failed, and may have landed.
    #[error("{0}")]
    Api(String),
    #[error("an object was changed while it was being edited")]
    Raced,
}

impl From<kube::Error> for Trouble {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_conflict() || status.is_already_exists() => Self::Raced,
            kube::Error::Api(status) if status.is_forbidden() => Self::Api(format!(
                "{}; the Helm chart grants a connector's rights with operator.connector.enabled=true",
                status.message
            )),
            kube::Error::Api(status) => Self::Api(status.message),
            other => Self::Api(format!("the API server cannot be reached: {other}")),
        }
    }
}

impl From<FieldError> for Trouble {
    fn from(error: FieldError) -> Self {
        Self::Setup(error.to_string())
    }
}

impl Trouble {
    pub fn field(field: &str, problem: impl ToString) -> Self {
        FieldError::new(field, problem).into()
    }
}

/// Takes an object that is already gone for success.
pub fn unless_gone<T>(outcome: kube::Result<T>) -> Result<()> {
    match outcome {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        other => Ok(other.map(drop)?),
    }
}
