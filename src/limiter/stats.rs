//! What a limiter has done, counted exactly (G6).

/// A limiter's counts since it was built, and its size now.
///
/// Each request for tokens is counted in exactly one of the first five fields, except while the
/// quota is unlimited. The fields are read one after another, not at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Requests granted at once.
    pub allowed: u64,
    /// Reservations granted with a delay, whether or not they were cancelled later.
    pub delayed: u64,
    /// Takes that were refused, and waits that could never end.
    pub denied: u64,
    /// Waits refused because too many were queued.
    pub queue_full: u64,
    /// Waits refused because they would last too long.
    pub timed_out: u64,
    /// Keys that lost their slot while short of a full bucket. If it keeps rising, the capacity
    /// is too small for the traffic.
    pub evicted_in_debt: u64,
    /// Keys in the table that are short of a full bucket now.
    pub keys: u64,
    /// The limiter's own size and all that it has allocated, without the allocator's overhead.
    pub bytes: u64,
}
