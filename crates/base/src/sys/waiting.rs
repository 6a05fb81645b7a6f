//! Blocking work, such as a lookup's command, in code that may share its thread with other hosts.

use std::sync::OnceLock;

/// Calls its argument once, after finding other threads for whatever else this one was to do.
pub type MakeWay = fn(&mut dyn FnMut());

static MAKE_WAY: OnceLock<MakeWay> = OnceLock::new();

pub fn make_way_with(make_way: MakeWay) {
    MAKE_WAY.get_or_init(|| make_way);
}

/// Does `work` on this thread, and lets the other hosts go on meanwhile.
pub fn while_others_go_on<T>(work: impl FnOnce() -> T) -> T {
    let Some(make_way) = MAKE_WAY.get() else { return work() };
    let (mut work, mut result) = (Some(work), None);
    make_way(&mut || result = work.take().map(|work| work()));
    result.expect("the work is called once")
}
