//! What glibc's allocator must be told, for a daemon that runs for weeks to stay small.

use std::time::Duration;

const TRIM_INTERVAL: Duration = Duration::from_secs(15);

/// Must come before there is another thread.
pub fn tune() {
    // fuser gives every mount 16 MiB of zeroes, and touches little of it. Once one such buffer has
    // been freed, glibc by default takes the next from its heap, clears all of it, and keeps it.
    for threshold in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: this sets a number in the allocator, which no other thread is using.
        unsafe { libc::mallopt(threshold, 4 << 20) };
    }
    // By itself, glibc gives back only what is free at the end of a heap.
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(TRIM_INTERVAL);
            // SAFETY: it takes the allocator's locks, and touches only free memory.
            unsafe { libc::malloc_trim(0) };
        }
    });
}
