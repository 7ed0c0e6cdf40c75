//! Sets our own cfg, so that nobody needs RUSTFLAGS and no dependency is rebuilt for loom.

fn main() {
    println!("cargo::rustc-cfg=stormgate_loom");
    println!("cargo::rerun-if-changed=build.rs");
}
