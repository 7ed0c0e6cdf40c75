//! Calls are made through typed pointers and turbofishes, so that a changed signature fails too.

mod limiter;
mod parts;
mod quota;
mod traits;
mod waiting;

fn main() {
    traits::check();
    quota::check();
    parts::check();
    limiter::check();
    waiting::check();
    println!("the released API holds");
}
