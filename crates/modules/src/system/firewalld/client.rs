//! firewalld's command lines: `firewall-cmd`, or `firewall-offline-cmd` while the daemon is down.

use crate::{Node, Output, Result};

const NOT_RUNNING: i32 = 252;
/// What `firewall-cmd` gives where there is no system bus to ask.
const DBUS_ERROR: i32 = 36;

/// firewalld keeps two configurations.
#[derive(Clone, Copy, PartialEq)]
pub enum Layer {
    Permanent,
    Runtime,
}

pub struct Client<'a> {
    node: &'a Node<'a>,
    pub is_offline: bool,
}

impl<'a> Client<'a> {
    pub fn connect(node: &'a Node<'a>) -> Result<Self> {
        let state = node.program("firewall-cmd")?.arg("--state").output()?;
        let is_offline = matches!(state.rc, NOT_RUNNING | DBUS_ERROR);
        if !is_offline {
            state.require_success()?;
        }
        Ok(Self { node, is_offline })
    }

    pub fn again(node: &'a Node<'a>, is_offline: bool) -> Self {
        Self { node, is_offline }
    }

    fn output(&self, layer: Layer, arguments: &[String]) -> Result<Output> {
        if self.is_offline {
            return self.node.program("firewall-offline-cmd")?.args(arguments).output();
        }
        let permanent = (layer == Layer::Permanent).then_some("--permanent");
        self.node.program("firewall-cmd")?.args(permanent).args(arguments).output()
    }

    pub fn run(&self, layer: Layer, arguments: &[String]) -> Result<String> {
        let output = self.output(layer, arguments)?;
        output.require_success()?;
        Ok(output.stdout.trim().to_owned())
    }

    /// For the `--query-` options, whose "no" is a status of 1.
    pub fn query(&self, layer: Layer, arguments: &[String]) -> Result<bool> {
        let output = self.output(layer, arguments)?;
        if output.stdout.trim() == "no" {
            return Ok(false);
        }
        output.require_success().map(|()| true)
    }
}
