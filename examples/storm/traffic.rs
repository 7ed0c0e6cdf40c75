//! Synthetic storms. The totals are the reported ones; when each retry arrives is our guess.

use std::time::Duration;

use fastrand::Rng;
use wacore_binary::Jid;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const STORMING_GROUP: u32 = 0;

pub struct Retry {
    pub at: Duration,
    pub chat: Jid,
    pub from: Jid,
    pub ordinary: bool,
}

pub struct Storm {
    pub title: &'static str,
    pub length: Duration,
    /// In order of time.
    pub retries: Vec<Retry>,
}

/// 36,374 resends in 66 hours, 99.4% of them to one group, in spells of 9 to 25 a minute.
pub fn migration() -> Storm {
    const RESENDS: u32 = 36_156;
    let mut random = Rng::with_seed(1);
    let mut retries = Vec::new();
    for hour in 0..66 {
        // At 9 a minute, a spell would overrun its hour by a few resends.
        let gap = (MINUTE / random.u32(9..=25)).min(HOUR / RESENDS.div_ceil(66));
        let spell = (hour..RESENDS).step_by(66).zip(0..);
        retries.extend(spell.map(|(_, turn)| {
            storming(HOUR * hour + gap * turn, group(STORMING_GROUP), device(random.u32(..800)))
        }));
    }
    mixed("Resends after a mass address migration", HOUR * 66, retries, 218, random)
}

/// 58,554 receipts in 3.5 days from 468 members of one group, in 125 waves of 10 minutes.
pub fn lost_members() -> Storm {
    const WAVES: u32 = 125;
    let (length, mut random) = (HOUR * 84, Rng::with_seed(2));
    let receipt = |number: u32| {
        let at = length / WAVES * (number / 468 % WAVES) + within(MINUTE * 10, &mut random);
        storming(at, group(STORMING_GROUP), device(number % 468))
    };
    let retries = (0..58_554).map(receipt).collect();
    mixed("Members who never recover", length, retries, 2000, random)
}

/// 25,000 receipts from 15 senders in two days, in backlogs of 100 that arrive within 5 minutes.
pub fn undecryptable_senders() -> Storm {
    let (length, mut random) = (HOUR * 48, Rng::with_seed(3));
    let mut retries = Vec::new();
    for backlog in 0..250 {
        let (sender, start) = (device(backlog % 15), within(length - MINUTE * 5, &mut random));
        retries.extend((0..100).map(|_| {
            storming(start + within(MINUTE * 5, &mut random), sender.to_non_ad(), sender.clone())
        }));
    }
    mixed("Undecryptable senders", length, retries, 2000, random)
}

impl Storm {
    /// The same retries at a steady pace, which is the hardest case for a limiter to thin out.
    pub fn spread_evenly(&self) -> Vec<Duration> {
        let count = self.retries.len() as u32;
        let mut times: Vec<_> = (0..count).map(|turn| self.length / count * turn).collect();
        Rng::with_seed(4).shuffle(&mut times);
        times
    }
}

pub fn group(number: u32) -> Jid {
    Jid::group(format!("120363{number:012}"))
}

fn device(number: u32) -> Jid {
    Jid::pn_device(format!("1555{number:07}"), (number % 3) as u16)
}

fn storming(at: Duration, chat: Jid, from: Jid) -> Retry {
    Retry { at, chat, from, ordinary: false }
}

fn within(span: Duration, random: &mut Rng) -> Duration {
    span.mul_f64(random.f64())
}

/// Adds `ordinary` retries in 100 other groups, two from each of their senders.
fn mixed(
    title: &'static str,
    length: Duration,
    mut retries: Vec<Retry>,
    ordinary: u32,
    mut random: Rng,
) -> Storm {
    retries.extend((0..ordinary).map(|number| Retry {
        at: within(length, &mut random),
        chat: group(1 + number / 2 % 100),
        from: device(10_000 + number / 2),
        ordinary: true,
    }));
    retries.sort_by_key(|retry| retry.at);
    Storm { title, length, retries }
}
