//! All that a layer's clones share, and the step from an outcome to what the service does.

use http::Response;

use crate::client::RequestHead;
use crate::gate::{Gate, Mode};
use crate::outcome::{Outcome, Standing};
use crate::reply::{self, Fields, HeaderStyle, Policy, Reply};

pub(crate) struct Config<R> {
    pub(crate) gate: Gate,
    pub(crate) style: HeaderStyle,
    /// One for each of the gate's limits.
    pub(crate) policies: Vec<Policy>,
    pub(crate) reply: R,
}

pub(crate) enum Action<B> {
    /// Call the inner service, and add these to its reply.
    Call(Option<Fields>),
    Answer(Response<B>),
}

impl<R> Config<R> {
    #[inline]
    pub(crate) fn act<B: Default>(&self, outcome: Outcome, request: &RequestHead<'_>) -> Action<B>
    where
        R: Reply<B>,
    {
        match outcome {
            Outcome::Pass(standing) => Action::Call(self.fields(standing, false)),
            Outcome::Refuse(denial) => {
                let refusal = self.gate.report(&denial, request);
                if self.gate.mode == Mode::Shadow {
                    return Action::Call(None);
                }
                Action::Answer(reply::refuse(
                    &self.reply,
                    &refusal,
                    self.fields(denial.standing, true),
                ))
            }
        }
    }

    #[inline]
    pub(crate) fn fields(&self, standing: Option<Standing>, refused: bool) -> Option<Fields> {
        let standing = standing?;
        Fields::new(self.style, &self.policies[standing.limit], &standing, refused)
    }
}
