//! Synthetic keys, and the random order in which they arrive.

use std::hash::Hash;

pub trait Key: Hash + Eq + Clone + Send + Sync + 'static {
    fn numbered(number: usize) -> Self;
    /// Asks rate-net by its fastest call for this type.
    fn ask(&self, limiter: &rate_net::RateLimiter) -> rate_net::Decision;
}

impl Key for String {
    fn numbered(number: usize) -> Self {
        format!("1555{number:08}@s.whatsapp.net")
    }

    #[inline]
    fn ask(&self, limiter: &rate_net::RateLimiter) -> rate_net::Decision {
        limiter.check_bytes(self)
    }
}

impl Key for u64 {
    fn numbered(number: usize) -> Self {
        number as u64
    }

    #[inline]
    fn ask(&self, limiter: &rate_net::RateLimiter) -> rate_net::Decision {
        limiter.check(*self)
    }
}

pub fn distinct<K: Key>(count: usize) -> Vec<K> {
    (0..count).map(K::numbered).collect()
}

/// Every key equally often, shuffled, and too long a sequence for a branch predictor to learn.
pub fn shuffled<K>(keys: &[K]) -> Vec<&K> {
    let mut order: Vec<&K> = keys.iter().cycle().take(keys.len().max(1 << 15)).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    order
}
