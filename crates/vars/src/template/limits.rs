//! What ends a render early: its limits on steps and memory, and an interrupt.
//!
//! A render is one call of a [`super::Renderer`], with every variable, include and lookup that it
//! uses. It stays on one thread, so its budget is the thread's. Every loop whose length a template
//! decides calls [`step`], and an operation that can multiply its input asks for the room first.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use super::allocator::{self, Usage};
use super::error::{Fault, Outcome};
use super::python::Data;
use crate::config::Config;
use crate::diagnostic::{Class, Diagnostic};
use crate::value::pattern;

/// Making or searching this much data counts as a step.
const BYTES_PER_STEP: u64 = 1024;

/// A render this short ends by itself, so a task that is finishing can still judge its result.
const UNINTERRUPTED_STEPS: u64 = 20_000;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every long render in this process fail with [`Class::Interrupted`], those in progress too.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub steps: u64,
    /// In bytes.
    pub memory: u64,
}

impl Limits {
    pub fn of(config: &Config) -> Self {
        let setting = |name| u64::from(config.settings.count(name));
        Self {
            steps: setting("MUSTER_TEMPLATE_STEP_LIMIT"),
            memory: setting("MUSTER_TEMPLATE_MEMORY_LIMIT") << 20,
        }
    }
}

#[derive(Clone, Copy)]
enum Exceeded {
    Steps,
    Memory,
    /// One text or one result is too large. Each may take only a part of the memory.
    Size(u64),
}

struct Budget {
    /// `None` between renders.
    limits: Cell<Option<Limits>>,
    at_start: Cell<Usage>,
    steps: Cell<u64>,
    /// Stays set to the end of the render, so that forgiving the fault gains nothing.
    exceeded: Cell<Option<Exceeded>>,
}

thread_local! {
    static BUDGET: Budget = const {
        Budget {
            limits: Cell::new(None),
            at_start: Cell::new(Usage { allocated: 0, freed: 0 }),
            steps: Cell::new(0),
            exceeded: Cell::new(None),
        }
    };
}

/// Runs one render. It fails past a limit even if `work` forgave the fault, as `errors='ignore'` does.
pub fn enforce<T>(limits: Limits, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let is_outermost = BUDGET.with(|budget| budget.limits.get().is_none());
    if is_outermost {
        BUDGET.with(|budget| {
            budget.limits.set(Some(limits));
            budget.at_start.set(allocator::usage());
            budget.steps.set(0);
            budget.exceeded.set(None);
        });
        pattern::renew_backtracking_budget();
    }
    let outcome = match (step().and_then(|()| work()), step()) {
        (Err(fault), Err(limit)) => Err(limit.in_place_of(&fault)),
        (Ok(_), Err(limit)) => Err(limit),
        (outcome, Ok(())) => outcome,
    };
    if is_outermost {
        BUDGET.with(|budget| budget.limits.set(None));
    }
    outcome
}

/// Counts one step of work.
pub fn step() -> Outcome<()> {
    spend(1, 0)
}

/// The steps that this render has taken so far.
pub fn spent() -> u64 {
    BUDGET.with(Budget::spent)
}

/// Counts a pass over data that is already there.
pub fn scan(bytes: usize) -> Outcome<()> {
    spend(1 + bytes as u64 / BYTES_PER_STEP, 0)
}

/// Asks for room for a text of this many bytes. It may take a quarter of the memory, because what
/// is done with it next usually copies it.
pub fn check_size(bytes: u128) -> Outcome<usize> {
    check_share(bytes, 4)?;
    spend(1, bytes as u64).map(|()| bytes as usize)
}

/// Asks for room for this many items of a list.
pub fn check_items(count: u128) -> Outcome<usize> {
    check_memory(count.saturating_mul(size_of::<Data>() as u128)).map(|()| count as usize)
}

/// Asks for room to work in.
pub fn check_memory(bytes: u128) -> Outcome<()> {
    spend(1, bytes.try_into().unwrap_or(u64::MAX))
}

/// Admits a value that would be this large with every shared part written out, as it will be when
/// it is printed or sent. It may take half of the memory.
pub fn check_result(bytes: usize) -> Outcome<()> {
    check_share(bytes as u128, 2)?;
    step()
}

/// The most that [`check_result`] admits.
pub fn largest_result() -> usize {
    BUDGET.with(|budget| budget.limits.get()).map_or(usize::MAX, |it| it.memory as usize / 2)
}

fn check_share(bytes: u128, divisor: u64) -> Outcome<()> {
    BUDGET.with(|budget| match budget.limits.get() {
        Some(limits) if bytes > (limits.memory / divisor).into() => {
            Err(budget.exceed(Exceeded::Size(limits.memory / divisor), limits))
        }
        _ => Ok(()),
    })
}

fn spend(steps: u64, wanted_bytes: u64) -> Outcome<()> {
    BUDGET.with(|budget| {
        let Some(limits) = budget.limits.get() else { return Ok(()) };
        budget.steps.set(budget.steps.get() + steps);
        let spent = budget.spent();
        if spent > UNINTERRUPTED_STEPS && is_interrupted() {
            let class = Class::Interrupted;
            return Err(Diagnostic { class, ..Diagnostic::new("interrupted") }.into());
        }
        let exceeded = if let Some(already) = budget.exceeded.get() {
            already
        } else if budget.held().saturating_add(wanted_bytes) > limits.memory {
            Exceeded::Memory
        } else if spent > limits.steps {
            Exceeded::Steps
        } else {
            return Ok(());
        };
        Err(budget.exceed(exceeded, limits))
    })
}

impl Budget {
    fn spent(&self) -> u64 {
        let allocated = allocator::usage().allocated.wrapping_sub(self.at_start.get().allocated);
        self.steps.get() + allocated / BYTES_PER_STEP
    }

    fn held(&self) -> u64 {
        let (now, then) = (allocator::usage(), self.at_start.get());
        let allocated = now.allocated.wrapping_sub(then.allocated);
        allocated.saturating_sub(now.freed.wrapping_sub(then.freed))
    }

    #[cold]
    fn exceed(&self, exceeded: Exceeded, limits: Limits) -> Fault {
        self.exceeded.set(Some(exceeded));
        let (message, setting) = match exceeded {
            Exceeded::Steps => (
                format!("the template takes more than {} steps", limits.steps),
                "MUSTER_TEMPLATE_STEP_LIMIT",
            ),
            Exceeded::Memory => (
                format!("the template needs more than {} MiB of memory", limits.memory >> 20),
                "MUSTER_TEMPLATE_MEMORY_LIMIT",
            ),
            Exceeded::Size(bytes) => (
                format!("the result would be too large: more than {} MiB", bytes >> 20),
                "MUSTER_TEMPLATE_MEMORY_LIMIT",
            ),
        };
        Diagnostic::new(message).hint(format!("if that is meant, raise {setting}")).into()
    }
}
