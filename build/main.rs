//! Builds the static agent and lists the files that the controller embeds. Only `src/lib.rs` reads
//! what this writes, so a change of either recompiles little.

mod agent;
mod files;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={}", agent::LINKER_SCRIPT);
    // The nested build of the agent runs this script too.
    if env::var_os("CARGO_FEATURE_CONTROLLER").is_none() {
        let script = fs::canonicalize(agent::LINKER_SCRIPT)?;
        println!("cargo::rustc-link-arg-bin=muster-agent=-T{}", script.display());
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("agents.rs"), agent::table(&out)?)?;
    fs::write(out.join("embedded.rs"), files::table()?)?;
    Ok(())
}
