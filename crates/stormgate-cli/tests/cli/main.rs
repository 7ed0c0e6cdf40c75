//! Runs the built command, as a user does.

mod errors;
mod exact;
mod formats;
mod manual;
mod oracle;
mod reports;
mod rig;
mod suggest;
