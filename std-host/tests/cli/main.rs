//! Black-box tests of the `recado` command line.

mod daemon;
mod guard;
mod output;
mod scan;
mod terminal;
