//! How the first of a party gets all of its tokens at one moment.

use core::cmp::Reverse;
use core::time::Duration;

use super::{Outcome, length};
use crate::queue::bell::Bell;
use crate::queue::claim::WaitClaim;
use crate::queue::seat::IfDue;
use crate::queue::stopwatch::Standing;

/// `Due` means that every claim has been charged.
#[inline]
pub(super) fn run(
    claims: &mut [WaitClaim<'_>],
    bell: &Bell,
    waited: Duration,
) -> Outcome<Standing> {
    loop {
        for claim in &mut *claims {
            claim.part.standing = Some(claim.look(bell, IfDue::Stay));
            if claim.part.standing == Some(Standing::OverTheBurst) {
                return Ok(Standing::OverTheBurst);
            }
        }
        let in_line = short(claims).filter(|(_, claim, _)| claim.part.seat.is_taken());
        if let Some((.., soonest)) = in_line.min_by_key(|(.., standing)| length(standing.wait())) {
            pass_turns_on(claims, waited);
            return Ok(soonest);
        }
        let slowest = short(claims).min_by_key(|(.., standing)| Reverse(length(standing.wait())));
        match slowest.map(|(index, ..)| index).or_else(|| WaitClaim::charge_unseated(claims).err())
        {
            Some(index) => claims[index].take_seat()?,
            None if collect_turns(claims, bell) => return Ok(Standing::Due),
            None => claims.iter_mut().for_each(WaitClaim::undo),
        }
    }
}

/// The claims that were not due at the last look.
fn short<'s, 'a>(
    claims: &'s [WaitClaim<'a>],
) -> impl Iterator<Item = (usize, &'s WaitClaim<'a>, Standing)> {
    claims.iter().enumerate().filter_map(|(index, claim)| {
        Some((index, claim, claim.part.standing.filter(|standing| *standing != Standing::Due)?))
    })
}

/// `false` if another thread has moved a line since the last look.
#[inline]
fn collect_turns(claims: &mut [WaitClaim<'_>], bell: &Bell) -> bool {
    claims.iter_mut().filter(|claim| claim.part.seat.is_taken()).all(|claim| {
        claim.part.has_queued = true;
        claim.look(bell, IfDue::Leave) == Standing::Due
    })
}

/// Gives up each due turn, so that a waiter held up by one key holds up no other.
///
/// If two lines are both always busy, their turns never come together. So a waiter that is back
/// at a line where it has lost a turn before keeps its others, for one turn of each at most.
#[inline]
fn pass_turns_on(claims: &mut [WaitClaim<'_>], waited: Duration) {
    let remaining = short(claims).try_fold(Duration::ZERO, |longest, (_, claim, standing)| {
        let is_back = claim.part.has_queued && claim.part.seat.is_taken();
        standing.wait().filter(|_| is_back).map(|wait| longest.max(wait))
    });
    for claim in claims {
        if claim.part.seat.is_taken() && claim.part.standing == Some(Standing::Due) {
            claim.part.has_queued = true;
            let held = waited - *claim.part.held_since.get_or_insert(waited);
            let turn = claim.quote().turn(claim.part.cost);
            if remaining
                .zip(turn)
                .is_none_or(|(remaining, turn)| held.saturating_add(remaining) > turn)
            {
                claim.leave_seat();
            }
        }
    }
}
