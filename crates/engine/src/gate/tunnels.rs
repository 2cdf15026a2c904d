//! When a tunnel's rule may go.
