//! The limiter once its key is hashed. It knows nothing of key types or hashers, so a program has
//! one copy of it however many it uses.
//!
//! To learn it, read `gcra` and `word` first, then the comments that open `table` and `time`.
//!
//! The comments cite the crate's guarantees by number: G1 no bypass, G2 no wrong refusal, G3 lock-free,
//! G4 fixed memory, G5 whole retunes, and G6 exact counts.
//!
//! | Module | Job |
//! |---|---|
//! | `take`, `stack`, `account`, `debts` | The calls: takes, stacked takes, all others on one key, snapshots |
//! | `engine` | Holds the parts, and retunes them |
//! | `table` | From a hash to a slot, and every atomic step on one |
//! | `time` | From the clock to virtual time |
//! | `visit`, `outcome` | What a call did, and the same in the caller's units |
//! | `reading`, `pause`, `plan` | From a word to a bucket and back |
//! | `gcra`, `word` | The rate limit's arithmetic, and a bucket's bits |
//! | `counters`, `once`, `hashes`, `race` | The counts, memory installed by CAS, sets of hashes, a lost race |

mod account;
mod counters;
#[cfg(feature = "snapshot")]
mod debts;
mod engine;
mod gcra;
#[cfg(feature = "snapshot")]
mod hashes;
mod once;
mod outcome;
mod pause;
mod plan;
mod race;
mod reading;
pub(crate) mod stack;
mod table;
mod take;
mod time;
mod visit;
mod word;

pub(crate) use account::{Account, Receipt};
pub(crate) use counters::{Event, Totals};
pub(crate) use engine::{Census, Engine};
pub(crate) use gcra::Bucket;
pub(crate) use once::OnceBox;
#[cfg(feature = "std")]
pub(crate) use once::{try_box, try_slice};
pub(crate) use outcome::Outcome;
pub(crate) use plan::Plan;
#[cfg(feature = "std")]
pub(crate) use reading::Position;
pub(crate) use reading::Reading;
#[cfg(feature = "std")]
pub(crate) use table::Look;
pub(crate) use table::{KeyHash, KnownSlot};
pub(crate) use take::Answer;
pub(crate) use visit::Visit;
pub(crate) use word::Level;

/// What the stored format needs, and nothing else does.
#[cfg(feature = "snapshot")]
pub(crate) mod stored {
    pub(crate) use super::debts::{Debts, KeyDebt, Keys, Restore, Watermarks};
    pub(crate) use super::hashes::{HashRange, KeyBits};
    pub(crate) use super::plan::SHARED_BURST;
    pub(crate) use super::table::TIERS;
    pub(crate) use super::time::{Lowered, RecentBurst};
    pub(crate) use super::word::{STEP, tokens};
}
