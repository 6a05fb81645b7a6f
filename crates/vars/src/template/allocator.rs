//! The system's allocator, with a count for each thread. It tells how much memory a render holds,
//! whichever filter or library took it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Bytes since the thread began. Only differences mean anything, since the counts wrap.
#[derive(Clone, Copy)]
pub struct Usage {
    pub allocated: u64,
    pub freed: u64,
}

thread_local! {
    // Constant and without a destructor, so that using it never allocates and never fails.
    static USAGE: Cell<Usage> = const { Cell::new(Usage { allocated: 0, freed: 0 }) };
}

pub fn usage() -> Usage {
    USAGE.get()
}

fn count(allocated: usize, freed: usize) {
    let before = USAGE.get();
    USAGE.set(Usage {
        allocated: before.allocated.wrapping_add(allocated as u64),
        freed: before.freed.wrapping_add(freed as u64),
    });
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.realloc(block, layout, size) }
    }
}
