//! Tests of the whole product, against real Clang, real libraries and real processes.
//!
//! They are one program so that they are linked once. `./dev test` installs what they need.

mod trap;
mod world;

mod accidents;
mod architecture;
mod bindgen;
mod bounds;
mod commands;
mod containment;
mod contexts;
mod corpus;
mod declarations;
mod diagnostics;
mod differences;
mod exactness;
mod facts;
mod freshness;
mod generated;
mod layouts;
mod linking;
mod macros;
mod notes;
mod plain;
mod planner;
mod promises;
mod purity;
mod requests;
mod sandbox;
mod serve;
mod support;
mod survival;
mod teeth;
mod upkeep;
