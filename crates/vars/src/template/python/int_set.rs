//! The order in which CPython's sets give integers back, which is the same in every run.

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Free,
    Vacated,
    Holds(i64),
}

/// An open-addressed table with CPython's probing and growth.
pub struct IntSet {
    slots: Vec<Slot>,
    /// Slots that are not free.
    filled: usize,
}

const SMALLEST: usize = 8;
const LINEAR_PROBES: usize = 9;

impl IntSet {
    pub fn of(numbers: impl IntoIterator<Item = i64>) -> Self {
        let mut set = Self { slots: vec![Slot::Free; SMALLEST], filled: 0 };
        for number in numbers {
            set.add(number);
        }
        set
    }

    pub fn members(&self) -> Vec<i64> {
        let number =
            |slot: &Slot| if let Slot::Holds(number) = slot { Some(*number) } else { None };
        self.slots.iter().filter_map(number).collect()
    }

    /// The slot that holds `number`, or the free one that ends the search.
    fn place(&self, number: i64) -> usize {
        let hash = match number % ((1 << 61) - 1) {
            -1 => -2,
            hash => hash,
        };
        let (mask, mut perturbation) = (self.slots.len() - 1, hash as usize);
        let mut start = perturbation & mask;
        loop {
            let last = if start + LINEAR_PROBES <= mask { start + LINEAR_PROBES } else { start };
            let ends =
                |index: &usize| [Slot::Free, Slot::Holds(number)].contains(&self.slots[*index]);
            if let Some(index) = (start..=last).find(ends) {
                return index;
            }
            perturbation >>= 5;
            start = (start * 5 + 1).wrapping_add(perturbation) & mask;
        }
    }

    fn has(&self, number: i64) -> bool {
        self.slots[self.place(number)] != Slot::Free
    }

    fn store(&mut self, number: i64) {
        let place = self.place(number);
        if self.slots[place] == Slot::Free {
            self.filled += 1;
        }
        self.slots[place] = Slot::Holds(number);
    }

    fn is_crowded(&self, more: usize) -> bool {
        (self.filled + more) * 5 >= (self.slots.len() - 1) * 3
    }

    fn add(&mut self, number: i64) {
        self.store(number);
        if self.is_crowded(0) {
            let count = self.members().len();
            self.resize(count * if count > 50_000 { 2 } else { 4 });
        }
    }

    fn resize(&mut self, above: usize) {
        let members = self.members();
        *self = Self {
            slots: vec![Slot::Free; (above + 1).next_power_of_two().max(SMALLEST)],
            filled: 0,
        };
        for number in members {
            self.store(number);
        }
    }

    fn absorb(mut self, other: &Self) -> Self {
        if self.is_crowded(other.filled) {
            self.resize((self.filled + other.filled) * 2);
        }
        if self.filled == 0 && self.slots.len() == other.slots.len() {
            return Self { slots: other.slots.clone(), filled: other.filled };
        }
        for number in other.members() {
            self.store(number);
        }
        self
    }

    fn copy(&self) -> Self {
        Self::of([]).absorb(self)
    }

    pub fn union(&self, other: &Self) -> Vec<i64> {
        self.copy().absorb(other).members()
    }

    pub fn intersection(&self, other: &Self) -> Vec<i64> {
        let (larger, smaller) =
            if other.filled > self.filled { (other, self) } else { (self, other) };
        Self::of(smaller.members().into_iter().filter(|number| larger.has(*number))).members()
    }

    pub fn difference(&self, other: &Self) -> Vec<i64> {
        let kept = |set: &Self| set.members().into_iter().filter(|number| !other.has(*number));
        if self.filled / 4 > other.filled {
            kept(&self.copy()).collect()
        } else {
            Self::of(kept(self)).members()
        }
    }

    pub fn symmetric_difference(&self, other: &Self) -> Vec<i64> {
        let mut result = other.copy();
        for number in self.members() {
            match result.place(number) {
                place if result.slots[place] == Slot::Free => result.add(number),
                place => result.slots[place] = Slot::Vacated,
            }
        }
        result.members()
    }
}
