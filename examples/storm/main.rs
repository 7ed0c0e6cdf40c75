//! Three retry storms on a manual clock, then real threads on the real one. All the traffic is
//! synthetic. The exit code is non-zero if any key is granted more than G1 allows.
//!
//! `cargo run --release --example storm`

mod hammer;
mod limit;
mod replay;
mod traffic;

use std::process::ExitCode;

use limit::Limit;
use replay::replay;

const GROUP_RESENDS: Limit = Limit::per_minute("each group", 10, 20);
const RECEIPTS_SENT: Limit = Limit::per_minute("each sender", 2, 10);
const QUARANTINE: Limit = Limit::per_day("each member of each group", 2, 2).for_keys(32_768);

fn main() -> ExitCode {
    println!("Synthetic traffic, with the totals of storms that whatsapp-rust has reported.");
    println!("A limiter bounds a rate. That is no promise about what a server will tolerate.");

    let (migration, members, senders) =
        (traffic::migration(), traffic::lost_members(), traffic::undecryptable_senders());
    let held = [
        replay(&migration, GROUP_RESENDS, |retry| &retry.chat),
        replay(&members, GROUP_RESENDS, |retry| &retry.chat),
        replay(&members, QUARANTINE, |retry| (&retry.chat.user, &retry.from.user)),
        replay(&senders, RECEIPTS_SENT, |retry| &retry.from),
        hammer::one_group_in_a_flood(),
    ];
    if held.contains(&false) {
        eprintln!("\nA key was granted more than its bound.");
        return ExitCode::FAILURE;
    }
    println!("\nEvery key stayed within burst + rate × T.");
    ExitCode::SUCCESS
}
