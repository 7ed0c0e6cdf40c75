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

/// Each newcomer once, among regulars of whom the nth calls 1/n as often as the first.
pub fn zipf<'a, K>(regulars: &'a [K], newcomers: &'a [K], calls: usize) -> Vec<&'a K> {
    let mut total = 0.0;
    let mut running_total = |rank| {
        total += 1.0 / rank as f64;
        total
    };
    let totals: Vec<f64> = (1..=regulars.len()).map(&mut running_total).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let regular = |_| {
        let draw = random.f64() * total;
        &regulars[totals.partition_point(|sum| *sum < draw)]
    };
    let mut order: Vec<&K> = (newcomers.len()..calls).map(regular).chain(newcomers).collect();
    random.shuffle(&mut order);
    order
}

#[test]
fn zipf_keys_come_as_often_as_their_ranks_say() {
    let keys = distinct::<u64>(1100);
    let order = zipf(&keys[..100], &keys[100..], 200_000);
    let calls = |key| order.iter().filter(|drawn| ***drawn == key).count() as f64;
    assert!((9.0..11.0).contains(&(calls(0) / calls(9))));
    assert_eq!((order.len(), calls(100), calls(1099)), (200_000, 1.0, 1.0));
}
