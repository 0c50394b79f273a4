//! pgbench's random numbers, bit for bit. The order of floating-point operations matters here.

use std::f64::consts::PI;

use rand_xoshiro::Xoroshiro128StarStar;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use super::number;

/// Every two letters or digits, so that one multiplication picks both.
static ALPHANUMERIC_PAIRS: [u16; 62 * 62] = {
    let all = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let (mut pairs, mut index) = ([0; 62 * 62], 0);
    while index < pairs.len() {
        pairs[index] = u16::from_le_bytes([all[index / 62], all[index % 62]]);
        index += 1;
    }
    pairs
};

/// One stream of random numbers.
#[derive(Clone, Debug)]
pub struct Random(Xoroshiro128StarStar);

impl Random {
    pub fn seeded(seed: u64) -> Self {
        Random(Xoroshiro128StarStar::seed_from_u64(seed))
    }

    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform on `0..=max`. Draws nothing if `max` is 0.
    #[inline]
    pub fn up_to(&mut self, max: u64) -> u64 {
        if max == 0 {
            return 0;
        }
        loop {
            let candidate = self.next_u64() >> max.leading_zeros();
            if candidate <= max {
                return candidate;
            }
        }
    }

    /// Appends `count` letters and digits.
    #[inline]
    pub(super) fn append_alphanumerics(&mut self, count: usize, out: &mut Vec<u8>) {
        // A draw is a fraction, whose first seven digits in base 62 are uniform within 1e-6.
        const DIGITS: usize = 7;
        let (mut offset, end) = (out.len(), out.len() + count);
        while offset < end {
            let (mut fraction, mut word) = (self.next_u64(), 0);
            for pair in 0..DIGITS.div_ceil(2) {
                let product = u128::from(fraction) * ALPHANUMERIC_PAIRS.len() as u128;
                word |= u64::from(ALPHANUMERIC_PAIRS[(product >> 64) as usize]) << (16 * pair);
                fraction = product as u64;
            }
            out.extend_from_slice(&word.to_le_bytes());
            offset += DIGITS;
            out.truncate(offset);
        }
        out.truncate(end);
    }

    /// Uniform on `[0, 1)`.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.next_u64() >> 12) as i64 as f64 * f64::EPSILON
    }

    pub(super) fn sample(&mut self, distribution: impl rand_distr::Distribution<f64>) -> f64 {
        distribution.sample(&mut self.0)
    }

    pub(super) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.fill_bytes(&mut bytes);
        bytes
    }

    /// The time to the next event of a Poisson process, in whole microseconds.
    pub fn poisson_gap(&mut self, mean_us: f64) -> i64 {
        (-self.above_zero().ln() * mean_us + 0.5) as i64
    }

    /// A bell on `0..count`, cut off at `parameter` standard deviations.
    pub(super) fn gaussian(&mut self, count: i64, parameter: f64) -> i64 {
        loop {
            let radius = (-2.0 * self.above_zero().ln()).sqrt();
            let deviation = radius * (2.0 * PI * self.above_zero()).sin();
            if !(deviation < -parameter || deviation >= parameter) {
                return scale(count, (deviation + parameter) / (parameter * 2.0));
            }
        }
    }

    /// Uniform on `(0, 1]`, which has a logarithm.
    fn above_zero(&mut self) -> f64 {
        1.0 - self.unit()
    }
}

/// A NaN or infinite parameter gives no number; pgbench on x86-64 then goes on with the smallest.
fn scale(count: i64, fraction: f64) -> i64 {
    number::truncate(count as f64 * fraction).unwrap_or(i64::MIN)
}

/// A truncated exponential distribution.
pub(super) struct Exponential {
    parameter: f64,
    cut: f64,
}

impl Exponential {
    pub fn new(parameter: f64) -> Self {
        Exponential {
            parameter,
            cut: (-parameter).exp(),
        }
    }

    /// Draws from `0..count`.
    pub fn draw(&self, count: i64, random: &mut Random) -> i64 {
        let height = self.cut + (1.0 - self.cut) * random.above_zero();
        scale(count, -height.ln() / self.parameter)
    }
}

/// A Zipf distribution, drawn by Devroye's rejection method.
///
/// Each try draws a position, which gives a rank, and a height, which must be under that rank's
/// limit. Bounds settle nearly every try with one `pow` or none; only close calls need the formula.
pub(super) struct Zipfian {
    /// The parameter less one.
    excess: f64,
    inverse_exponent: f64,
    first_ratio: f64,
    /// A position below this gives a rank beyond every count that `new` allowed for.
    lowest_position: f64,
    /// For each rank that has come up, heights that are surely under and surely over its limit.
    /// The last entry stands for all higher ranks too.
    limits: [Option<(f64, f64)>; Self::LAST_RANK + 1],
}

impl Zipfian {
    const LAST_RANK: usize = 31;
    /// Up to this rank, rounding moves the formula's limit by less than a third of `MARGIN`.
    const ACCURATE_RANKS: i64 = 1 << 30;
    const MARGIN: f64 = 1e-3;

    /// For counts below `2^count_bits`.
    pub fn new(parameter: f64, count_bits: u32) -> Self {
        let excess = parameter - 1.0;
        // The compiler would turn a known base into `exp2`, which may differ in the last bit.
        let first_ratio = std::hint::black_box(2f64).powf(excess);
        Zipfian {
            excess,
            inverse_exponent: -1.0 / excess,
            first_ratio,
            lowest_position: (1.0 - 1e-9) / first_ratio.powi(count_bits as i32),
            limits: [None; Self::LAST_RANK + 1],
        }
    }

    /// Draws from `0..count`.
    pub fn draw(&mut self, count: i64, random: &mut Random) -> i64 {
        if count == 1 {
            return 0;
        }
        loop {
            let (position, height) = (random.unit(), random.unit());
            if position >= self.lowest_position
                && let Some(rank) = number::truncate(position.powf(self.inverse_exponent))
                && rank as f64 <= count as f64
                && self.accepts(rank, height)
            {
                return rank - 1;
            }
        }
    }

    fn accepts(&mut self, rank: i64, height: f64) -> bool {
        if rank <= Self::ACCURATE_RANKS {
            let entry = (rank as usize).min(Self::LAST_RANK);
            let (under, over) = self.limits[entry].unwrap_or_else(|| self.bound_limit(entry));
            if height < under || height > over {
                return height < under;
            }
        }
        let ratio = self.ratio(rank as f64);
        height * rank as f64 * (ratio - 1.0) / (self.first_ratio - 1.0) <= ratio / self.first_ratio
    }

    /// The limit falls from 1 at the first rank toward `scale / excess`.
    #[cold]
    fn bound_limit(&mut self, entry: usize) -> (f64, f64) {
        let (rank, scale) = (entry as f64, 1.0 - 1.0 / self.first_ratio);
        let highest = scale / (rank * (1.0 - 1.0 / self.ratio(rank)));
        let lowest = if entry == Self::LAST_RANK {
            scale / self.excess
        } else {
            highest
        };
        *self.limits[entry].insert((
            lowest * (1.0 - Self::MARGIN),
            highest * (1.0 + Self::MARGIN),
        ))
    }

    fn ratio(&self, rank: f64) -> f64 {
        (1.0 + 1.0 / rank).powf(self.excess)
    }
}

/// A pseudo-random bijection on `0..size`.
pub(super) struct Permutation {
    size: u64,
    /// The width of the largest power of two that `size` holds.
    bits: u32,
    rounds: [Round; 6],
}

struct Round {
    low: Scramble,
    high: Scramble,
    rotation: u64,
}

struct Scramble {
    multiplier: u64,
    flips: u64,
}

impl Permutation {
    /// `size` must be at least 2.
    pub fn new(size: u64, seed: u64) -> Self {
        let mut keys = Random::seeded(seed);
        let scramble = |keys: &mut Random| Scramble {
            multiplier: keys.next_u64() | 1,
            flips: keys.next_u64(),
        };
        let rounds = std::array::from_fn(|_| Round {
            low: scramble(&mut keys),
            high: scramble(&mut keys),
            rotation: keys.up_to(size - 1),
        });
        Permutation {
            size,
            bits: size.ilog2(),
            rounds,
        }
    }

    pub fn apply(&self, value: u64) -> u64 {
        let (size, mask) = (self.size, (1u64 << self.bits) - 1);
        // The conditions are coin tosses, which a branch would mispredict.
        let select = std::hint::select_unpredictable;
        let scramble = |value: u64, key: &Scramble| {
            let mixed = (value.wrapping_mul(key.multiplier) ^ key.flips) & mask;
            select(
                value <= mask,
                (mixed << 1) & mask | mixed >> (self.bits - 1),
                value,
            )
        };
        let start = if value < size { value } else { value % size };
        self.rounds.iter().fold(start, |value, round| {
            let mirrored = size - 1 - scramble(value, &round.low);
            let moved = size - 1 + round.rotation - scramble(mirrored, &round.high);
            select(moved < size, moved, moved.wrapping_sub(size))
        })
    }
}

/// FNV-1a of the value's eight bytes, lowest first.
pub(super) fn hash_fnv1a(value: u64, seed: u64) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    value
        .to_le_bytes()
        .into_iter()
        .fold(0xCBF2_9CE4_8422_2325 ^ seed, step)
}

/// MurmurHash64A of one word.
pub(super) fn hash_murmur2(value: u64, seed: u64) -> u64 {
    const MULTIPLIER: u64 = 0xC6A4_A793_5BD1_E995;
    let mix = |word: u64| {
        let product = word.wrapping_mul(MULTIPLIER);
        product ^ product >> 47
    };
    mix(mix(seed
        ^ MULTIPLIER.wrapping_mul(8)
        ^ mix(value).wrapping_mul(MULTIPLIER)))
}
