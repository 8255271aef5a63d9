//! A sum of floats that is the same in any order.

use bytemuck::{Pod, Zeroable};

use crate::kernels::math::ROUNDER;
use crate::kernels::vectorized;
use crate::{Result, Share};

const LIMBS: usize = 64;
const LIMB_BITS: usize = 32;
const BLOCK: usize = 128;
const LANES: usize = 16;
/// The bits of a value on one grid, so few that a block's sum on it is exact.
const GRID_BITS: i32 = 44;

/// Adds floats without rounding, as one integer that spans every exponent.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ExactSum {
    /// Limb `i` counts units of 2^(32·i − 1075). The spare bits make carrying needless.
    limbs: [i128; LIMBS],
    /// The plain sum of any infinities and NaNs.
    non_finite: f64,
    padding: f64,
}

impl Default for ExactSum {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl ExactSum {
    #[inline]
    pub fn add(&mut self, value: f64) {
        if !value.is_finite() {
            self.non_finite += value;
            return;
        }
        let bits = value.to_bits();
        let exponent = (bits >> 52) as usize & 0x7ff;
        let mantissa = ((bits & ((1 << 52) - 1)) | (u64::from(exponent > 0) << 52)) as i64;
        let signed = if value < 0.0 { -mantissa } else { mantissa };
        let exponent = exponent.max(1);
        self.limbs[exponent / LIMB_BITS] += i128::from(signed) << (exponent % LIMB_BITS);
    }

    /// Adds many values, each times its weight. Zero times anything counts as zero.
    ///
    /// The leading bits of a block's values are summed as floats, exactly, on two grids. Only what
    /// is left below those is added one by one.
    pub fn add_all(&mut self, values: &[f64], weights: Option<&[f64]>) {
        for (block, values) in values.chunks(BLOCK).enumerate() {
            let mut rests = [0.0; BLOCK];
            rests[..values.len()].copy_from_slice(values);
            let weights =
                weights.map_or(&[][..], |weights| &weights[block * BLOCK..][..values.len()]);
            vectorized!({
                for (rest, &weight) in rests.iter_mut().zip(weights) {
                    *rest = if weight == 0.0 { 0.0 } else { *rest * weight };
                }
                let size = largest_power(&rests);
                if (1e-200..1e200).contains(&size) {
                    let step = size * 2f64.powi(-GRID_BITS);
                    self.add(take_on_grid(&mut rests, step));
                    self.add(take_on_grid(&mut rests, step * 2f64.powi(-GRID_BITS)));
                }
                if rests.iter().fold(false, |any, &rest| any | (rest != 0.0)) {
                    rests.iter().for_each(|&rest| self.add(rest));
                }
            });
        }
    }

    /// Adds up lists of so many sums.
    pub fn merged(lists: impl IntoIterator<Item = impl AsRef<[Self]>>, count: usize) -> Vec<Self> {
        let mut sums = vec![Self::default(); count];
        for list in lists {
            sums.iter_mut().zip(list.as_ref()).for_each(|(sum, part)| sum.merge(part));
        }
        sums
    }

    /// The value of each sum, with every other process's added.
    pub fn values_of_all(sums: Vec<Self>, share: &Share) -> Result<Vec<f64>> {
        Ok(share.pool_each(sums, Self::merge)?.iter().map(Self::value).collect())
    }

    pub fn merge(&mut self, other: &Self) {
        self.limbs.iter_mut().zip(other.limbs).for_each(|(limb, other)| *limb += other);
        self.non_finite += other.non_finite;
    }

    /// The sum, to within a rounding or two.
    pub fn value(&self) -> f64 {
        let (mut sum, mut carry) = (0.0, 0);
        for (i, &limb) in self.limbs.iter().enumerate() {
            // Carrying to the nearest leaves each digit small, so that digits cannot cancel.
            let limb = limb + carry;
            carry = if i + 1 < LIMBS { (limb + (1 << (LIMB_BITS - 1))) >> LIMB_BITS } else { 0 };
            let digit = (limb - (carry << LIMB_BITS)) as f64;
            let unit_times_2_53 = f64::from_bits(((i * LIMB_BITS + 1) as u64) << 52);
            sum += digit / (1u64 << 53) as f64 * unit_times_2_53;
        }
        sum + self.non_finite
    }
}

/// The sum of every process's values, each times its weight, whatever their order.
pub fn exact_total(values: &[f64], weights: Option<&[f64]>, share: &Share) -> Result<f64> {
    let mut sum = ExactSum::default();
    sum.add_all(values, weights);
    Ok(ExactSum::values_of_all(vec![sum], share)?[0])
}

/// The greatest power of two that some value's size reaches; infinite if any is not finite.
#[inline(always)]
fn largest_power(values: &[f64; BLOCK]) -> f64 {
    let exponents = values.iter().map(|value| (value.to_bits() >> 52) as u32 & 0x7ff);
    f64::from_bits(u64::from(exponents.fold(0, u32::max)) << 52)
}

/// Takes from each value its nearest multiple of `step`, and returns the sum of those.
#[inline(always)]
fn take_on_grid(values: &mut [f64; BLOCK], step: f64) -> f64 {
    let (rounder, mut sums) = (step * ROUNDER, [0.0; LANES]);
    for values in values.as_chunks_mut::<LANES>().0 {
        for (value, sum) in values.iter_mut().zip(&mut sums) {
            let rounded = (*value + rounder) - rounder;
            *sum += rounded;
            *value -= rounded;
        }
    }
    sums.iter().sum()
}
