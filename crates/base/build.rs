//! Tells the build of the agent where this crate is; see `build/agent.rs` in muster-run.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=folder={}", env!("CARGO_MANIFEST_DIR"));
}
