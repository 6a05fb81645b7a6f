//! Builds the static agent and lists the files that the controller embeds.

use std::error::Error;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];
const AGENT_SOURCES: [&str; 12] = [
    "Cargo.lock",
    "Cargo.toml",
    "src/agent",
    "src/bin",
    "src/catalog",
    "src/spool",
    "src/http",
    "src/kube",
    "src/module",
    "src/sys",
    "src/protocol",
    "src/value",
];
/// `scripts/release` has this too.
const AGENT_FLAGS: &str = "-Ctarget-feature=+crt-static";
const EMBEDDED_FOLDERS: [&str; 3] = ["playbooks", "released-roles", "roles"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    // The nested build of the agent runs this script too.
    if env::var_os("CARGO_FEATURE_CONTROLLER").is_none() {
        let script = fs::canonicalize("src/bin/agent.ld")?;
        println!("cargo::rerun-if-changed={}", script.display());
        println!("cargo::rustc-link-arg-bin=muster-agent=-T{}", script.display());
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("agents.rs"), agent_table(&out)?)?;
    fs::write(out.join("embedded.rs"), embedded_table()?)?;
    Ok(())
}

/// An array of `transport::image::Image`. `MUSTER_AGENT_<ARCH>` names a prebuilt agent, or is empty
/// to leave that architecture out; without it, the target's own is built here.
fn agent_table(out: &Path) -> Result<String> {
    let only_linting = env::var_os("CLIPPY_ARGS").is_some();
    let buildable = env::var("CARGO_CFG_TARGET_OS")? == "linux" && !only_linting;
    let mut table = String::from("&[");
    for architecture in ARCHITECTURES {
        let setting = format!("MUSTER_AGENT_{}", architecture.to_uppercase());
        println!("cargo::rerun-if-env-changed={setting}");
        let path = match env::var_os(&setting) {
            Some(path) if path.is_empty() => continue,
            Some(path) => {
                println!("cargo::rerun-if-changed={}", path.display());
                PathBuf::from(path)
            }
            None if buildable && env::var("CARGO_CFG_TARGET_ARCH")? == architecture => {
                build_agent(out)?
            }
            None => continue,
        };
        table += &agent_entry(architecture, &fs::read(path)?, out)?;
    }
    Ok(table + "]")
}

/// Hashed and compressed here, so that no run waits for it.
fn agent_entry(architecture: &str, agent: &[u8], out: &Path) -> Result<String> {
    let sha256: String = Sha256::digest(agent).iter().map(|byte| format!("{byte:02x}")).collect();
    let blake2b = blake2b_simd::blake2b(agent).to_hex();
    let path = out.join(format!("agent-{architecture}.gz"));
    let release = env::var("PROFILE")? == "release";
    let level = if release { Compression::best() } else { Compression::fast() };
    let mut encoder = GzEncoder::new(fs::File::create(&path)?, level);
    encoder.write_all(agent)?;
    encoder.finish()?;
    Ok(format!(
        "Image {{ architecture: {architecture:?}, sha256: {sha256:?}, blake2b: \"{blake2b}\", \
         gzipped: include_bytes!({path:?}) }},"
    ))
}

fn build_agent(out: &Path) -> Result<PathBuf> {
    for source in AGENT_SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    println!("cargo::rerun-if-changed=src/yaml");
    let target = env::var("TARGET")?;
    let profile = match env::var("PROFILE")?.as_str() {
        "release" => "agent",
        _ => "agent-dev",
    };
    // Beside the build script's folder, not in it: that one changes with every feature and flag.
    let folder = out.ancestors().nth(3).unwrap_or(out).join("agent");
    let mut cargo = Command::new(env::var("CARGO")?);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_FEATURE_") || text.starts_with("CARGO_CFG_") {
            cargo.env_remove(&name);
        }
    }
    let status = cargo
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_ENCODED_RUSTFLAGS", AGENT_FLAGS)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .args(["build", "--locked", "--bin=muster-agent"])
        .args(["--no-default-features", "--features=agent"])
        .args(["--profile", profile, "--target", &target, "--target-dir"])
        .arg(&folder)
        .status()?;
    if !status.success() {
        return Err("building the agent failed; cargo's messages are above".into());
    }
    Ok(folder.join(target).join(profile).join("muster-agent"))
}

/// An array of `(relative path, bytes)`, sorted by path.
fn embedded_table() -> Result<String> {
    let mut files = Vec::new();
    for folder in EMBEDDED_FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
        list_files(Path::new(folder), &mut files)?;
    }
    files.sort();
    let mut table = String::from("&[");
    for file in files {
        let absolute = fs::canonicalize(&file)?;
        write!(table, "({file:?}, include_bytes!({absolute:?})),")?;
    }
    Ok(table + "]")
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list_files(&path, files)?;
        } else {
            files.push(path);
        }
    }
    Ok(())
}
