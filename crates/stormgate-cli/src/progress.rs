//! A progress line on standard error. It is drawn on a terminal only, and only in a long run.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const QUIET_FOR: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    started: Instant,
}

impl Progress {
    pub fn new() -> Self {
        Self { bar: ProgressBar::hidden(), started: Instant::now() }
    }

    /// Begins a step of `length` units, or of an unknown number of bytes.
    pub fn begin(&self, step: String, length: Option<u64>) {
        let template =
            if length.is_some() { "{msg} {wide_bar} {percent}%" } else { "{msg} {bytes}" };
        self.bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        self.bar.set_position(0);
        self.bar.set_length(length.unwrap_or(0));
        self.bar.set_message(step);
    }

    pub fn advance(&self, by: usize) {
        if self.bar.is_hidden() && self.started.elapsed() > QUIET_FOR {
            // This target stays hidden unless standard error is a terminal.
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(by as u64);
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
