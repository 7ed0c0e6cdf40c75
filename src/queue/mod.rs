//! The live queue: waiters who can be moved, beside a table that knows nothing of them.
//!
//! Each key with live waiters has a **line**. The rules, which the code cites by number:
//!
//! - **Q1.** A line books credit from its key's mark, as any take does, and gives back only what
//!   still ends at the mark. So no two grants share any credit, and `try_take` needs no lock.
//! - **Q2.** Only the front is released, by its own poll, and on credit that has been issued and
//!   is no older than a full bucket's, but for a little lateness. With Q1 that is G1. Older credit
//!   is forfeited, and the line books as much again.
//! - **Q3.** Each waiter has a timer of its own. Whoever moves a line wakes the front if its timer
//!   is now late, and any other near the front whose timer is late by more than the turns ahead
//!   of it. A retune wakes everybody.
//! - **Q4.** A waiter whose turn has come wakes the front and gives it a grace. Those who have not
//!   been polled by then are **set aside**: they lose their turn, and come back at the front.
//! - **Q5.** No waker and no sleep is cloned, run or dropped under the lock.
//!
//! Whatever can unwind here is `#[inline]`, or its tables would be in programs that never wait.
//!
//! | Module | Job |
//! |---|---|
//! | `single`, `stacked`, `claim` | A wait from its arrival to its end |
//! | `seat`, `member` | Each step that a wait takes under the lock |
//! | `entrance` | The limiter's one pointer to the rest |
//! | `room` | The lock, and all that it guards |
//! | `line`, `party` | One key's waiters and their credit; stacked waits with equal claims |
//! | `stopwatch`, `bell` | A waiter's time, and waking it |
//! | `directory`, `slab` | Storage that is reused |

mod bell;
mod claim;
mod directory;
mod entrance;
mod line;
mod member;
mod party;
mod room;
mod seat;
mod single;
mod slab;
mod stacked;
mod stopwatch;

pub(crate) use bell::Bell;
pub use claim::WaitClaim;
pub(crate) use entrance::{Queue, Site};
pub(crate) use single::Single;
pub(crate) use stacked::Stacked;
pub(crate) use stopwatch::{Step, Timer};
