//! Who hears of a refusal.

use std::hash::Hash;

use stormgate::{Allocate, Limiter, Quota};

use crate::refusal::{Reason, Refusal};

pub(crate) type RefusalFn = Box<dyn Fn(&Refusal<'_>) + Send + Sync>;

pub(crate) struct Reporter {
    pub(crate) listeners: Vec<RefusalFn>,
    /// For refusals that no limiter marks as first: those of a wait, and those with no key.
    recent: Limiter,
}

impl Reporter {
    pub(crate) fn new() -> Self {
        let recent = Limiter::builder(Quota::per_minute(1)).allocate(Allocate::OnFirstUse).build();
        Self { listeners: Vec::new(), recent: recent.expect("nothing is allocated yet") }
    }

    /// True once a minute for each subject.
    pub(super) fn is_news(&self, subject: impl Hash) -> bool {
        self.recent.try_take(subject)
    }

    pub(super) fn report(&self, refusal: &Refusal<'_>, shadow: bool) {
        if refusal.first {
            log(refusal, shadow);
        }
        self.listeners.iter().for_each(|listener| listener(refusal));
    }
}

/// Logs nothing of the request: a path may hold a key as well as a header may.
#[cold]
fn log(&Refusal { policy, reason, retry_after, .. }: &Refusal<'_>, shadow: bool) {
    if reason == Reason::NoPeerAddress {
        return tracing::error!(target: "stormgate_tower", policy, shadow, "{reason}");
    }
    tracing::warn!(
        target: "stormgate_tower",
        policy,
        ?reason,
        retry_after_secs = retry_after.map(|wait| wait.as_secs_f64()),
        shadow,
        "{} a request; the rest of this storm is not logged",
        if shadow { "would have refused" } else { "refused" },
    );
}
