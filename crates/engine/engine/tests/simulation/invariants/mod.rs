//! The promises, stated against the ledger and the store.

mod brake;
mod end;
mod status;
mod writes;

pub use brake::{Losses, Sets};
