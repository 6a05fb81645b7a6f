//! muster runs Ansible playbooks from one binary. The command line is the product; this library
//! exposes only the entry points of its two programs. The code is in `crates/`, and
//! `docs/architecture.md` has the map.

#[doc(hidden)]
pub use muster_agent::main as agent_main;

#[cfg(feature = "controller")]
#[doc(hidden)]
pub fn controller_main() -> std::process::ExitCode {
    muster_cli::main(embedded::AGENTS, embedded::FILES)
}

/// What the build script found.
#[cfg(feature = "controller")]
mod embedded {
    use muster_transport::transport::Image;

    pub static AGENTS: &[Image] = include!(concat!(env!("OUT_DIR"), "/agents.rs"));
    pub static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

    /// The kernel chooses a random address only for a position-independent program.
    #[cfg(target_arch = "x86_64")]
    #[test]
    fn the_agent_is_position_independent() {
        let image = AGENTS.iter().find(|image| image.architecture == "x86_64").unwrap();
        assert_eq!(image.unpacked().unwrap()[16..18], libc::ET_DYN.to_le_bytes());
    }
}
