//! The quota parser: no panic, no matter of case or spacing, and a way back from `Display`.
#![no_main]

use stormgate::Quota;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parsed = text.parse::<Quota>();
    let retyped =
        format!("\t{} ", text.to_ascii_uppercase().replace(' ', "  ").replace('/', " / "));
    assert_eq!(retyped.parse(), parsed);
    match parsed {
        Ok(quota) => assert_eq!(quota.to_string().parse(), Ok(quota)),
        Err(error) => assert!(error.to_string().contains("10/min burst 20")),
    }
});
