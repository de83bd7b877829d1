//! Reads real files in temporary folders, through the crate's public functions.

mod commands;
mod examples;
mod excerpts;
mod expressions;
mod folder;
mod limits;
mod properties;
mod readings;
mod references;
mod settings;
mod sources;
mod swamp;
