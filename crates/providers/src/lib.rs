//! zonewright's DNS back ends.
