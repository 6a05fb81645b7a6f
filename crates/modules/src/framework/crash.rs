//! A panic in a module fails its job alone. The agent is built without unwinding, which would be a
//! quarter of its size, so the thread reports the failure and then sleeps for good. That is sound
//! while modules share no lock but those on files, which it frees first.

use std::cell::RefCell;
use std::sync::{Arc, Once};
use std::{panic, thread};

use parking_lot::Mutex;

use super::Failure;
use crate::value::Map;

type Report = Box<dyn FnOnce(&str) + Send>;

thread_local! {
    /// Shared by the threads of one job. The first to crash takes it.
    static REPORT: RefCell<Option<Arc<Mutex<Option<Report>>>>> = const { RefCell::new(None) };
}

/// If `run` panics, `report` gets the module's failed result, and this never returns.
pub fn containing<T>(
    module: &str,
    report: impl FnOnce(Map) + Send + 'static,
    run: impl FnOnce() -> T,
) -> T {
    static HOOK: Once = Once::new();
    HOOK.call_once(install_hook);
    let start = format!("`{module}` crashed, which is a bug in muster");
    let report: Report = Box::new(|cause| report(Failure::because(start, cause).into_result()));
    let report = Arc::new(Mutex::new(Some(report)));
    REPORT.set(Some(report.clone()));
    let result = run();
    REPORT.take();
    // A thread that the job left behind may still crash.
    report.lock().take();
    result
}

/// Wraps what a module runs on another thread, so that a panic there is the job's too.
pub fn within_job<T>(work: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let report = REPORT.with_borrow(Clone::clone);
    move || {
        REPORT.set(report);
        work()
    }
}

fn install_hook() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let Ok(Some(report)) = REPORT.try_with(RefCell::take) else { return usual(panic) };
        let cause = panic.payload_as_str().unwrap_or("no cause given");
        let place = panic.location().map(|place| format!(" (at {place})")).unwrap_or_default();
        super::lock::release_all();
        if let Some(report) = report.lock().take() {
            report(&format!("{cause}{place}"));
        }
        loop {
            thread::park();
        }
    }));
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::{self, Command};
    use std::sync::mpsc;

    use super::*;

    /// In a process of its own, because the test harness cannot end while a thread is in the hook.
    #[test]
    fn a_panic_on_any_thread_of_a_job_becomes_its_failed_result() {
        const IS_CHILD: &str = "MUSTER_TEST_CRASH";
        if env::var_os(IS_CHILD).is_none() {
            let mut child = Command::new(env::current_exe().unwrap());
            child.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
            let said = child.env(IS_CHILD, "1").output().unwrap().stdout;
            let said = String::from_utf8(said).unwrap();
            let failure = "true `ping` crashed, which is a bug in muster: index 3 is out of range";
            assert_eq!(said.matches(&format!("{failure} (at {}:", file!())).count(), 2, "{said}");
            return;
        }
        let crash: fn() = || panic!("index {} is out of range", 3);
        let on_helper = move || thread::scope(|scope| drop(scope.spawn(within_job(crash))));
        for run in [Box::new(crash) as Box<dyn FnOnce() + Send>, Box::new(on_helper)] {
            let (report, results) = mpsc::channel();
            thread::spawn(|| containing("ping", move |result| report.send(result).unwrap(), run));
            if let Ok(result) = results.recv() {
                println!("{} {}", result.flag("failed"), result.get("msg").unwrap());
            }
        }
        process::exit(0);
    }

    #[test]
    fn a_panic_after_the_job_is_not_the_jobs() {
        let (report, results) = mpsc::channel();
        let later = thread::spawn(|| {
            containing("ping", move |result| report.send(result).unwrap(), || ());
            panic!("outside");
        });
        assert!(later.join().is_err());
        assert!(results.recv().is_err());
    }
}
