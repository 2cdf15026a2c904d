//! The other owners' values of a shared name, for health checks.
