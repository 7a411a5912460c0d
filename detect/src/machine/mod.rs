//! The simulator and race detector.
//!
//! A block's threads run together, one instruction for all the lanes that have come to it ([`schedule`], [`execute`]).
//! Races follow from happens-before ([`happens_before`]) and not from the order that happened to run: as in
//! ThreadSanitizer, shadow memory keeps the epoch and thread of recent accesses ([`shadow`]), and each new access is
//! checked against them. [`cufix_ir::conflict`] says which unordered pairs are races.
//!
//! Bulk copies and matrix operations are accesses too ([`operations`]), which only a wait ends ([`ledger`]).
//!
//! Blind spots: each load reads the latest store, so code that only another interleaving or a weak outcome reaches
//! is not run; and of a big grid only a sample of blocks runs ([`grid`]).

mod access;
mod aligned;
mod barriers;
mod bounds;
mod boxes;
mod bulk;
mod clusters;
mod coalesced;
mod contents;
mod copies;
mod copy_waits;
mod deadlocks;
mod descriptors;
mod execute;
pub mod grid;
mod happens_before;
mod hazards;
mod host_view;
mod idioms;
mod indirect;
mod lanes;
mod ledger;
mod lockstep;
pub mod masks;
mod mbarriers;
mod meetings;
mod named_barriers;
mod operations;
mod pages;
mod pending;
mod private;
mod products;
pub mod program;
mod read_log;
mod registers;
mod resets;
pub mod results;
mod samples;
mod schedule;
mod shadow;
mod sites;
pub mod state;
mod taint;
mod tensor_memory;
mod timeline;
mod trace;
pub mod tracking;
mod turns;
mod vector;
mod warp;
mod wavefronts;
mod window;
