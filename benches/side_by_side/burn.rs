//! A library that makes a PostgreSQL backend use a known share more CPU time.
//!
//! `planted` compiles this file by itself and preloads it. It takes the place of `send`, and after
//! every few replies spins for that share of the CPU time that the backend has used meanwhile. So the
//! share holds at any speed of the machine, and needs no calibration.

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_void};

/// Reading the clock is a system call, which would cost as much as a small share if every reply did.
const REPLIES_A_BURN: u32 = 32;
const CLOCK_THREAD_CPUTIME_ID: c_int = 3;

unsafe extern "C" {
    fn clock_gettime(clock: c_int, time: *mut [c_long; 2]) -> c_int;
    fn sendto(
        socket: c_int,
        bytes: *const c_void,
        length: usize,
        flags: c_int,
        address: *const c_void,
        address_length: u32,
    ) -> isize;
}

thread_local! {
    static REPLIES: Cell<u32> = const { Cell::new(0) };
    static BURNT_S: Cell<f64> = const { Cell::new(0.0) };
    static SHARE: f64 = std::env::var("BURN_SHARE").map_or(0.0, |text| text.parse().unwrap());
}

fn cpu_s() -> f64 {
    let mut time = [0; 2];
    // SAFETY: a timespec is two longs.
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] as f64 + time[1] as f64 / 1e9
}

fn burn() {
    let began_s = cpu_s();
    let owed_s = SHARE.with(|share| share * (began_s - BURNT_S.get())) - BURNT_S.get();
    let mut now_s = began_s;
    while now_s < began_s + owed_s {
        now_s = cpu_s();
    }
    BURNT_S.set(BURNT_S.get() + now_s - began_s);
}

/// # Safety
///
/// As for the C library's.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn send(
    socket: c_int,
    bytes: *const c_void,
    length: usize,
    flags: c_int,
) -> isize {
    REPLIES.set(REPLIES.get().wrapping_add(1));
    if REPLIES.get().is_multiple_of(REPLIES_A_BURN) {
        burn();
    }
    // SAFETY: without an address, `sendto` is `send`.
    unsafe { sendto(socket, bytes, length, flags, std::ptr::null(), 0) }
}
