//! The limiter once its key is hashed. Nothing here is generic over keys or hashers, so a program
//! has one copy of it, and only [`Engine`] and the values that it returns are seen from above.
//!
//! Each module knows only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `stack`, `turns`, `takes`, `debts` | The engine's calls, each as a rule from one bucket to the next |
//! | `engine` | Holds the parts, and applies a rule to a key |
//! | `table` | Shard to slot |
//! | `request`, `outcome`, `rule` | Mark to decision |
//! | `credit` | Time to credit |
//! | `mark`, `counters`, `once`, `hashes` | A bucket's word, the counts, memory installed by CAS, and sets of hashes |
//! | `step`, `layout` | An atomic step's outcome, and hints to the compiler |

mod counters;
mod credit;
#[cfg(feature = "snapshot")]
mod debts;
mod engine;
#[cfg(feature = "snapshot")]
mod hashes;
mod layout;
mod mark;
mod once;
mod outcome;
mod request;
mod rule;
mod stack;
mod step;
mod table;
mod takes;
mod turns;

pub(crate) use counters::{Event, Totals};
pub(crate) use engine::Engine;
#[cfg(any(feature = "snapshot", feature = "std"))]
pub(crate) use mark::{Level, tokens};
pub(crate) use outcome::Outcome;
pub(crate) use stack::{Claim, Report, take_all};
pub(crate) use table::KeyHash;
pub(crate) use turns::{Patience, Pauses, Turn, Unbooked};
#[cfg(feature = "snapshot")]
pub(crate) use {
    debts::Debts,
    hashes::{HashRange, KeyBits},
    mark::{Bucket, STEP},
};
#[cfg(feature = "std")]
pub(crate) use {
    mark::LONGEST_QUEUE,
    once::{OnceBox, try_slice},
    turns::{Account, Now, Position, Quote},
};
