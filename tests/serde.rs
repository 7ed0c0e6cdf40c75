//! Settings in a config file, and counters in a reply.
#![cfg(feature = "serde")]

use serde_json::{from_value, json, to_value};
use stormgate::{Allocate, Quota, WhenFull};

#[test]
fn a_quota_in_a_config_file_is_its_text() {
    let quota = Quota::per_minute(10).with_burst(20);
    assert_eq!(serde_json::to_string(&quota).unwrap(), r#""10/min burst 20""#);
    assert_eq!(
        serde_json::from_reader::<_, Quota>(&br#""10 Per Minute,\tburst 20""#[..]).unwrap(),
        quota
    );
    for (json, fault) in [(r#""10/fortnight""#, "unit"), ("10", "a quota as text")] {
        let message = serde_json::from_str::<Quota>(json).unwrap_err().to_string();
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn a_builders_choices_are_words_in_any_style() {
    assert_eq!(
        to_value([WhenFull::Inherit, WhenFull::Forgive]).unwrap(),
        json!(["inherit", "forgive"])
    );
    assert_eq!(
        to_value([Allocate::UpFront, Allocate::OnFirstUse]).unwrap(),
        json!(["up_front", "on_first_use"])
    );
    for word in ["on_first_use", "OnFirstUse", "on-first-use", " On first use\r\n", "ON_FIRST_USE"]
    {
        assert_eq!(from_value::<Allocate>(json!(word)).unwrap(), Allocate::OnFirstUse);
    }
    assert_eq!(from_value::<Allocate>(json!("upfront")).unwrap(), Allocate::UpFront);
    let policies: [WhenFull; 2] = from_value(json!(["Inherit", "FORGIVE "])).unwrap();
    assert_eq!(policies, [WhenFull::Inherit, WhenFull::Forgive]);
}

#[test]
fn an_unknown_choice_is_told_the_known_ones() {
    for value in [json!("forgiven"), json!(""), json!(true)] {
        let message = from_value::<WhenFull>(value).unwrap_err().to_string();
        assert!(message.contains(r#""inherit" or "forgive""#), "{message}");
    }
}
