//! How much of a command's input the server still holds, as its window tells. sshd copies its whole
//! buffer for each packet that makes it grow, so a megabyte of backlog costs it a tenth of a second.

use std::time::Duration;

use russh::ChannelId;
use tokio::sync::watch;
use tokio::time::timeout;

/// OpenSSH widens the window whenever more than three packets of 32 KiB are outstanding.
const SMALL_BYTES: u32 = 128 << 10;
/// A distant server is slower to tell than to work, and some tell only at half a window.
const WAIT_LIMIT: Duration = Duration::from_millis(50);

/// The window of the channel that was last adjusted.
#[derive(Clone, Copy, Default)]
pub struct Window {
    channel: Option<ChannelId>,
    widest: u32,
    size: u32,
}

impl Window {
    pub fn adjust(&mut self, channel: ChannelId, size: u32) {
        let widest = if self.channel == Some(channel) { self.widest.max(size) } else { size };
        *self = Self { channel: Some(channel), widest, size };
    }
}

pub struct Backlog {
    pub(super) channel: ChannelId,
    pub(super) window: watch::Receiver<Window>,
}

impl Backlog {
    /// Gives the command a moment to take what was just written.
    pub async fn shrink(&mut self) {
        self.window.mark_unchanged();
        let is_small = |window: Window| {
            window.channel == Some(self.channel) && window.widest - window.size <= SMALL_BYTES
        };
        let waiting = async {
            while self.window.changed().await.is_ok() && !is_small(*self.window.borrow()) {}
        };
        let _ = timeout(WAIT_LIMIT, waiting).await;
    }
}
