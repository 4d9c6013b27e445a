//! Tests of the whole product, against real Clang, real libraries and real processes.
//!
//! They are one program so that they are linked once. `./dev test` installs what they need.

mod world;

mod requests;
mod diagnostics;
mod contexts;
mod exactness;
mod generated;
mod freshness;
mod survival;
mod upkeep;
mod macros;
mod support;
mod facts;
mod containment;
mod sandbox;
mod purity;
mod serve;
mod commands;
