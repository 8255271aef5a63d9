//! A sum of floats that is the same in any order.

const LIMBS: usize = 64;
const LIMB_BITS: usize = 32;

/// Adds floats without rounding, as one integer that spans every exponent.
#[derive(Clone, Debug)]
pub struct ExactSum {
    /// Limb `i` counts units of 2^(32·i − 1075). The spare bits make carrying needless.
    limbs: [i128; LIMBS],
    /// The plain sum of any infinities and NaNs.
    non_finite: f64,
}

impl Default for ExactSum {
    fn default() -> Self {
        Self { limbs: [0; LIMBS], non_finite: 0.0 }
    }
}

impl ExactSum {
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut sum = Self::default();
        values.for_each(|value| sum.add(value));
        sum
    }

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
