//! zonewright's authoritative name server.
