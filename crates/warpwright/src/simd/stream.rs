//! Copies that do not pass through the cache.

/// Copies bytes that will not be read soon. An ordinary store reads its line from memory first, and these do not.
#[cfg(target_arch = "x86_64")]
pub(crate) fn copy_past_cache(from: &[u8], to: &mut [u8]) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    /// Shorter runs do not pay for the fence.
    const FEWEST_BYTES: usize = 2 << 10;
    const AHEAD_BYTES: usize = 2 << 10;

    if to.len() < FEWEST_BYTES {
        return to.copy_from_slice(from);
    }
    let head = to.as_ptr().align_offset(super::CACHE_LINE);
    to[..head].copy_from_slice(&from[..head]);
    let (from_lines, from_tail) = from[head..].as_chunks::<{ super::CACHE_LINE }>();
    let (to_lines, to_tail) = to[head..].as_chunks_mut::<{ super::CACHE_LINE }>();
    to_tail.copy_from_slice(from_tail);
    for (from, to) in from_lines.iter().zip(to_lines) {
        super::prefetch_early(from.as_ptr().wrapping_add(AHEAD_BYTES));
        for (&from, to) in from.as_chunks::<16>().0.iter().zip(to.as_chunks_mut::<16>().0) {
            // SAFETY: the 16 bytes are aligned and ours to write, and the fence below comes before any other use.
            unsafe { _mm_stream_si128(to.as_mut_ptr().cast(), bytemuck::cast::<_, __m128i>(from)) };
        }
    }
    // SAFETY: every x86-64 processor has SSE.
    unsafe { _mm_sfence() };
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn copy_past_cache(from: &[u8], to: &mut [u8]) {
    to.copy_from_slice(from);
}

#[test]
fn a_copy_has_the_same_bytes_at_any_alignment() {
    let from = Vec::from_iter((0..5000u32).map(|index| (index * 7 % 251) as u8));
    for (start, length) in [(0, 0), (3, 100), (0, 4096), (1, 2048), (63, 4321), (17, 4983)] {
        let mut to = vec![255; 5001];
        copy_past_cache(&from[..length], &mut to[start..start + length]);
        assert_eq!(to, [&vec![255; start], &from[..length], &vec![255; 5001 - start - length]].concat());
    }
}
