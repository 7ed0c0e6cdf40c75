//! The snapshot reader: no panic, no gain of tokens, and no change when it refuses.
#![no_main]

#[path = "../../tests/snapshot/hostile.rs"]
mod hostile;
#[expect(dead_code, reason = "only the tests forge single fields")]
#[path = "../../tests/snapshot/layout.rs"]
mod layout;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hostile::check(bytes);
});
