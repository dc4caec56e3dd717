//! Running sums of the usual samples and of the slow ones, which forget what they do not need.

/// A sample of over so many times the body belongs to the tail.
const SLOW: f64 = 4.0;

/// The body halves its memory at this relative standard error, within these counts of samples.
const BODY_ERROR: f64 = 0.02;
const BODY_SAMPLES: (f64, f64) = (32.0, 512.0);

/// The tail does so at this error, and remembers at least half of this count.
const TAIL_ERROR: f64 = 0.1;
const TAIL_SAMPLES: f64 = 512.0;

/// Slow samples are rare until shown otherwise: the tail is spread over at least so many.
pub(super) const LEAST_SAMPLES: f64 = 64.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    pub body: Moments,
    pub tail: Tail,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    samples: f64,
    sum: f64,
    squares: f64,
}

/// By how much the slow samples exceeded the body.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Tail {
    /// How many samples there were, slow or not.
    pub samples: f64,
    pub sum: f64,
    pub squares: f64,
    pub largest: f64,
}

impl Sums {
    pub fn add(&mut self, sample: f64) {
        let Self { body, tail } = self;
        tail.samples += 1.0;
        if body.samples > 0.0 && sample > SLOW * body.mean() {
            tail.add(sample - body.mean());
        } else {
            body.add(sample);
        }
        let total = tail.sum + body.mean() * tail.samples;
        if tail.samples > TAIL_SAMPLES && tail.squares < (TAIL_ERROR * total).powi(2) {
            tail.halve();
        }
    }

    pub fn mean(&self) -> f64 {
        self.body.mean() + self.tail.mean()
    }

    pub fn deviation(&self) -> f64 {
        let Self { body, tail } = self;
        let recurring = (tail.squares - tail.largest.powi(2)).max(0.0);
        (body.variance() + recurring / tail.samples.max(LEAST_SAMPLES)).sqrt()
    }
}

impl Moments {
    pub fn add(&mut self, sample: f64) {
        self.samples += 1.0;
        self.sum += sample;
        self.squares += sample * sample;
        let is_precise = || self.variance() < (BODY_ERROR * self.mean()).powi(2) * self.samples;
        if self.samples > BODY_SAMPLES.0 && (self.samples > BODY_SAMPLES.1 || is_precise()) {
            self.samples /= 2.0;
            self.sum /= 2.0;
            self.squares /= 2.0;
        }
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.samples.max(1.0)
    }

    pub fn variance(&self) -> f64 {
        (self.squares - self.sum * self.mean()).max(0.0) / (self.samples - 1.0).max(1.0)
    }
}

impl Tail {
    pub fn add(&mut self, excess: f64) {
        self.sum += excess;
        self.squares += excess * excess;
        self.largest = self.largest.max(excess);
    }

    pub fn mean(&self) -> f64 {
        (self.sum - self.largest).max(0.0) / self.samples.max(LEAST_SAMPLES)
    }

    /// Gives each sample so far half its weight.
    fn halve(&mut self) {
        self.samples /= 2.0;
        self.sum /= 2.0;
        self.squares /= 2.0;
        self.largest /= 2.0;
    }

    pub fn is_sound(&self) -> bool {
        let numbers = [self.samples, self.sum, self.squares.sqrt(), self.largest];
        numbers.iter().all(|number| (0.0..1e30).contains(number))
    }
}
