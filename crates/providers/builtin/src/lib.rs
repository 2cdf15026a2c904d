//! zonewright's authoritative name server, and the `builtin` provider that fills it.
//!
//! ```text
//! engine -> Builtin (a Provider) -> store <- answer <- wire <- net (UDP threads, TCP tasks)
//! ```
//!
//! One lock guards the store. A query holds it to read and a batch of changes holds it to write, so
//! each answer comes from one state, and a change costs no more than its size. Answering allocates
//! nothing.
//!
//! The server never recurses, signs nothing, and offers no zone transfers.

mod answer;
mod builtin;
mod net;
mod store;
mod wire;

pub use answer::{Responder, Transport};
pub use builtin::{Builtin, with_defaults};
pub use net::{Limits, Server, Sockets};
