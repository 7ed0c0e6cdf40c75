//! What was found, for a terminal, as JSON or as a picture.

mod code;
mod findings;
pub mod json;
pub mod svg;
pub mod terminal;

pub use findings::Report;
