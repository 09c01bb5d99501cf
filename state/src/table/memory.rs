//! Hints to the processor and the kernel. None of them changes what a program computes.
#![allow(unsafe_code)]

/// Starts loading the cache lines of `value`, or the first four of a larger one.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    const LINE_BYTES: usize = 64;
    let first = std::ptr::from_ref(value).cast::<i8>();
    let bytes = size_of::<T>().min(4 * LINE_BYTES);
    (0..bytes).step_by(LINE_BYTES).for_each(|offset| prefetch_line(first.wrapping_add(offset)));
    if bytes > align_of::<T>() {
        prefetch_line(first.wrapping_add(bytes - 1));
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
    advise_huge_pages(items.spare_capacity_mut());
    items
}

#[cfg(target_os = "linux")]
fn advise_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let first = memory.as_mut_ptr().cast::<std::ffi::c_void>();
    let skipped = first.addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let bytes = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if bytes > 0 {
        let advice = rustix::mm::Advice::LinuxHugepage;
        // SAFETY: The range is aligned and lies inside `memory`, and this advice never changes
        // contents. A kernel without huge pages refuses it, which costs only speed.
        let _ = unsafe { rustix::mm::madvise(first.wrapping_byte_add(skipped), bytes, advice) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_: &mut [T]) {}
