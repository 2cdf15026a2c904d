//! Plans a zone's names from the zone's state. Makes no provider call.

pub(crate) mod brake;
pub(crate) mod name;
mod participation;
pub(crate) mod private;
mod record;
pub(crate) mod succession;
mod views;
