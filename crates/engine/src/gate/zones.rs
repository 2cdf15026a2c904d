//! When a zone, its delegation or its signatures may go.
