//! A program whose code size is measured. `PARTS` names what it does, as it is built.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::net::IpAddr;

use stormgate::{Clock, Limiter, Quota};

const PARTS: &str = match option_env!("PARTS") {
    Some(parts) => parts,
    None => "",
};

/// Whether one of the parts begins with this letter.
const fn has(initial: u8) -> bool {
    let (parts, mut index) = (PARTS.as_bytes(), 0);
    while index < parts.len() {
        if parts[index] == initial && (index == 0 || parts[index - 1] == b' ') {
            return true;
        }
        index += 1;
    }
    false
}

const DEFAULT_CLOCK: bool = has(b'd');
const OWN_CLOCK: bool = has(b'o');
const MORE_KEYS: bool = has(b'm');

struct OwnClock;

impl Clock for OwnClock {
    fn now_nanos(&self) -> u64 {
        black_box(0)
    }
}

fn main() {
    let (text, number) = black_box(("key", 7));
    if DEFAULT_CLOCK {
        call(&Limiter::new(black_box(Quota::per_minute(number))), text, number);
    }
    if OWN_CLOCK {
        let builder = Limiter::builder(black_box(Quota::per_minute(number)));
        _ = builder.clock(OwnClock).build().inspect(|limiter| call(limiter, text, number));
    }
    println!("{text} {number}");
}

fn call(limiter: &Limiter<impl Clock, impl BuildHasher>, text: &str, number: u32) {
    limiter.set_quota(black_box(Quota::per_hour(number)));
    black_box(limiter.try_take(text));
    if MORE_KEYS {
        black_box(limiter.try_take(u64::from(number)));
        black_box(limiter.try_take((text, text)));
        black_box(limiter.try_take(black_box(IpAddr::from([192, 0, 2, 1]))));
        black_box(limiter.try_take(text.as_bytes()));
    }
    black_box(limiter.stats());
}
