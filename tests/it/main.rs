//! Tests of the whole product, against real Clang, real libraries and real processes.
//!
//! They are one program so that they are linked once. `./dev test` installs what they need.

mod kernel;
mod servers;
mod trap;
mod world;

mod accidents;
mod architecture;
mod arguments;
mod bindgen;
mod bounds;
mod build_steps;
mod checkouts;
mod commands;
mod conda;
mod containment;
mod contexts;
mod corpus;
mod cosmo_text;
mod declarations;
mod dependencies;
mod diagnostics;
mod differences;
mod exactness;
mod facts;
mod freshness;
mod generated;
mod hooks;
mod host_queries;
mod layouts;
mod linking;
mod machines;
mod macro_traps;
mod macros;
mod notes;
mod overlays;
mod plain;
mod planner;
mod portable;
mod prelude;
mod promises;
mod purity;
mod quoting;
mod readable;
mod remote;
mod requests;
mod sandbox;
mod serve;
mod support;
mod survival;
mod teeth;
mod toolchains;
mod upkeep;
mod watch;
