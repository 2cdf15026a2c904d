//! Keeps DNS zones equal to what is asked of them.
