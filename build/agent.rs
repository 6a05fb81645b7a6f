//! The agents to embed: built here by a nested cargo, or named by `MUSTER_AGENT_<ARCH>`.

use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

use crate::Result;

pub const LINKER_SCRIPT: &str = "src/bin/agent.ld";
const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];
/// The crates that run on a node. Each one's build script gives its folder.
const CRATES: [&str; 4] = ["agent", "base", "kube", "modules"];
/// `scripts/release` has this too.
const FLAGS: &str = "-Ctarget-feature=+crt-static";

/// An array of `transport::Image`. `MUSTER_AGENT_<ARCH>` names a prebuilt agent, or is empty to
/// leave that architecture out; without it, the target's own is built here.
pub fn table(out: &Path) -> Result<String> {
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
            None if buildable && env::var("CARGO_CFG_TARGET_ARCH")? == architecture => build(out)?,
            None => continue,
        };
        table += &entry(architecture, &fs::read(path)?, out)?;
    }
    Ok(table + "]")
}

/// Hashed and compressed here, so that no run waits for it.
fn entry(architecture: &str, agent: &[u8], out: &Path) -> Result<String> {
    let sha256: String = Sha256::digest(agent).iter().map(|byte| format!("{byte:02x}")).collect();
    let blake2b = blake2b_simd::blake2b(agent).to_hex();
    let path = out.join(format!("agent-{architecture}.gz"));
    let level = if is_release()? { Compression::best() } else { Compression::fast() };
    let mut encoder = GzEncoder::new(fs::File::create(&path)?, level);
    encoder.write_all(agent)?;
    encoder.finish()?;
    Ok(format!(
        "Image {{ architecture: {architecture:?}, sha256: {sha256:?}, blake2b: \"{blake2b}\", \
         gzipped: include_bytes!({path:?}) }},"
    ))
}

fn is_release() -> Result<bool> {
    Ok(env::var("PROFILE")? == "release")
}

fn build(out: &Path) -> Result<PathBuf> {
    for source in ["Cargo.lock", "Cargo.toml", "src"] {
        println!("cargo::rerun-if-changed={source}");
    }
    for name in CRATES {
        println!("cargo::rerun-if-changed={}", crate_folder(name)?);
    }
    let target = env::var("TARGET")?;
    let profile = if is_release()? { "agent" } else { "agent-dev" };
    // Beside the build script's folder, not in it: that one changes with every feature and flag.
    let folder = out.ancestors().nth(3).unwrap_or(out).join("agent");
    let mut cargo = Command::new(env::var("CARGO")?);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_FEATURE_") || text.starts_with("CARGO_CFG_") {
            cargo.env_remove(&name);
        }
    }
    cargo
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_ENCODED_RUSTFLAGS", FLAGS)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .args(["build", "--package=muster-run", "--bin=muster-agent"])
        .args(["--no-default-features", "--features=agent"])
        .args(["--profile", profile, "--target", &target, "--target-dir"])
        .arg(&folder);
    if Path::new("crates").is_dir() {
        cargo.arg("--locked");
    } else {
        cargo.arg("--manifest-path").arg(stand_alone_package(&folder.join("package"))?);
    }
    if !cargo.status()?.success() {
        return Err("building the agent failed; cargo's messages are above".into());
    }
    Ok(folder.join(target).join(profile).join("muster-agent"))
}

fn crate_folder(name: &str) -> Result<String> {
    Ok(env::var(format!("DEP_MUSTER_{}_FOLDER", name.to_uppercase()))?)
}

/// In a package, muster's other crates come from wherever the outer cargo found them, and a nested
/// one might not. This writes a manifest that names their folders, with our versions and profiles.
fn stand_alone_package(folder: &Path) -> Result<PathBuf> {
    let here = env::var("CARGO_MANIFEST_DIR")?;
    let own = fs::read_to_string("Cargo.toml")?;
    let profiles = &own[own.find("\n[profile.").ok_or("Cargo.toml has no profiles")?..];
    let mut manifest = format!(
        r#"package = {{ name = "muster-run", edition = "2024", build = "build.rs" }}
lib = {{ name = "muster", path = {lib:?} }}
bin = [{{ name = "muster-agent", path = {bin:?} }}]
features = {{ agent = [], controller = [] }}
dependencies = {{ muster-agent = "*" }}
[workspace]
[patch.crates-io]
"#,
        lib = format!("{here}/src/lib.rs"),
        bin = format!("{here}/src/bin/agent.rs"),
    );
    for name in CRATES {
        manifest += &format!("muster-{name}.path = {:?}\n", crate_folder(name)?);
    }
    let link = format!("cargo::rustc-link-arg-bins=-T{here}/{LINKER_SCRIPT}");
    fs::create_dir_all(folder)?;
    fs::write(folder.join("build.rs"), format!("fn main() {{ println!(\"{{}}\", {link:?}) }}"))?;
    fs::write(folder.join("Cargo.lock"), fs::read("Cargo.lock")?)?;
    fs::write(folder.join("Cargo.toml"), manifest + profiles)?;
    Ok(folder.join("Cargo.toml"))
}
