//! Settings of the built-in name server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SecretKeyRef, Settings};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Builtin {}

impl Settings for Builtin {
    fn backend_name(&self) -> &'static str {
        "builtin"
    }

    fn secret_refs(&self) -> Vec<&SecretKeyRef> {
        Vec::new()
    }

    fn is_in_process(&self) -> bool {
        true
    }
}
