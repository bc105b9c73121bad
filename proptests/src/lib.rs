//! Recado.
