//! A progress bar for each transfer on a terminal; elsewhere, a line for each that ends.

use std::collections::HashMap;
use std::sync::Arc;

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::bundle::Watch;
use crate::cli::print::note;

const LOOK: &str = "{bar:20} {bytes:>10} of {total_bytes:<10} {bytes_per_sec:>12} {wide_msg}";

pub struct Bars(Arc<Shared>);

struct Shared {
    all: MultiProgress,
    by_name: Mutex<HashMap<String, ProgressBar>>,
    tells_ends: bool,
}

impl Bars {
    pub fn new() -> Self {
        Self::with(true)
    }

    /// Leaves no line behind.
    pub fn quiet() -> Self {
        Self::with(false)
    }

    fn with(tells_ends: bool) -> Self {
        Self(Arc::new(Shared { all: MultiProgress::new(), by_name: Mutex::default(), tells_ends }))
    }

    pub fn watch(&self) -> Watch {
        let shared = self.0.clone();
        Arc::new(move |what, done, total| {
            let mut bars = shared.by_name.lock();
            let bar = bars.entry(what.into()).or_insert_with(|| {
                let style =
                    ProgressStyle::with_template(LOOK).unwrap_or(ProgressStyle::default_bar());
                shared
                    .all
                    .add(ProgressBar::new(total).with_style(style).with_message(what.to_owned()))
            });
            if bar.is_finished() {
                return;
            }
            bar.set_length(total);
            bar.set_position(done);
            if done >= total {
                bar.finish_and_clear();
                if shared.tells_ends {
                    let size = HumanBytes(done).to_string();
                    shared.all.suspend(|| note(&format!("{size:>10}  {what}")));
                }
            }
        })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.by_name.get_mut().values().for_each(ProgressBar::finish_and_clear);
    }
}
