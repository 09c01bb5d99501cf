//! Hints to the processor and the kernel. None of them changes what a program computes.
#![allow(unsafe_code)]

use std::hash::{Hash, Hasher};
use std::mem::MaybeUninit;

pub(super) const HUGE_PAGE_BYTES: usize = 2 << 20;
/// No Linux has larger base pages than this.
#[cfg(target_os = "linux")]
const BASE_PAGE_BYTES: usize = 64 << 10;

/// Starts loading the cache lines of `value`, or the first four of a larger one.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    const LINE_BYTES: usize = 64;
    let first = std::ptr::from_ref(value).cast::<i8>();
    let bytes = size_of::<T>().min(4 * LINE_BYTES);
    (0..bytes).step_by(LINE_BYTES).for_each(|offset| prefetch_line(first.wrapping_add(offset)));
    if bytes > align_of::<T>() {
        prefetch_line(first.wrapping_add(bytes - 1));
    }
}

/// Starts loading the text or bytes that a key holds on the heap.
#[inline(always)]
pub fn prefetch_key<K: Hash>(key: &K) {
    /// Is shown where they are, and does not read them.
    struct Prefetcher;

    impl Hasher for Prefetcher {
        #[inline(always)]
        fn write(&mut self, bytes: &[u8]) {
            prefetch_line(bytes.as_ptr().cast());
        }

        #[inline(always)]
        fn write_u8(&mut self, _: u8) {}

        fn finish(&self) -> u64 {
            0
        }
    }

    if std::mem::needs_drop::<K>() {
        key.hash(&mut Prefetcher);
    }
}

#[inline(always)]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(unused_variables))]
fn prefetch_line(address: *const i8) {
    // SAFETY: Every x86-64 has SSE, and a prefetch of any address neither faults nor writes.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    // SAFETY: A prefetch of any address neither faults nor writes.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
}

/// Starts taking over the cache line at `address`, which need not be valid, in order to write it.
#[inline(always)]
pub fn prefetch_for_write<T>(address: *const T) {
    // SAFETY: It neither faults nor writes, and an x86-64 that lacks it takes it as a no-op.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nostack, nomem, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch_line(address.cast());
}

/// An empty vector for `capacity` items that will be read in no order.
///
/// A large one asks for huge pages: with small ones nearly every probe also misses the TLB.
pub(crate) fn random_access_vec<T>(capacity: usize) -> Vec<T> {
    let mut items = Vec::with_capacity(capacity);
    advise(items.spare_capacity_mut(), Advice::HugePages);
    items
}

/// Gives the pages of a vector's spare capacity back to the kernel. The capacity stays.
pub(super) fn release_spare<T>(items: &mut Vec<T>) {
    advise(items.spare_capacity_mut(), Advice::Release);
}

/// The addresses of memory that will soon be written. It may be freed before then.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(super) struct Pages(std::ops::Range<usize>);

impl Pages {
    pub fn of<T>(memory: &[MaybeUninit<T>]) -> Self {
        let range = memory.as_ptr_range();
        Pages(range.start.addr()..range.end.addr())
    }

    /// Takes their page faults, from Linux 5.14 on.
    pub fn populate(self) {
        // One at a time, since the call holds a lock that the worker's allocations may need.
        #[cfg(target_os = "linux")]
        for start in
            (self.0.start.next_multiple_of(BASE_PAGE_BYTES)..self.0.end).step_by(HUGE_PAGE_BYTES)
        {
            let (first, advice) =
                (std::ptr::without_provenance_mut(start), rustix::mm::Advice::LinuxPopulateWrite);
            // SAFETY: This advice changes no byte and no mapping, whatever the range holds by now,
            // and fails where that cannot be written.
            let _ = unsafe {
                rustix::mm::madvise(first, HUGE_PAGE_BYTES.min(self.0.end - start), advice)
            };
        }
    }
}

enum Advice {
    HugePages,
    Release,
}

#[cfg(target_os = "linux")]
fn advise<T>(memory: &mut [MaybeUninit<T>], advice: Advice) {
    let (page_bytes, advice) = match advice {
        Advice::HugePages => (HUGE_PAGE_BYTES, rustix::mm::Advice::LinuxHugepage),
        Advice::Release => (BASE_PAGE_BYTES, rustix::mm::Advice::LinuxDontNeed),
    };
    let first = memory.as_mut_ptr().cast::<std::ffi::c_void>();
    let skipped = first.addr().wrapping_neg() % page_bytes;
    let bytes = size_of_val(memory).saturating_sub(skipped) / page_bytes * page_bytes;
    if bytes > 0 {
        // SAFETY: The range is aligned and lies inside `memory`, which is ours and holds no value,
        // so it does no harm that releasing zeroes it. A kernel may refuse, which costs only speed
        // or memory.
        let _ = unsafe { rustix::mm::madvise(first.wrapping_byte_add(skipped), bytes, advice) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise<T>(_: &mut [MaybeUninit<T>], _: Advice) {}
