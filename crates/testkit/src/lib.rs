//! Real servers and stand-ins for zonewright's tests.
