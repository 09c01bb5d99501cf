//! A set of entry ids, one bit each.

#[derive(Default)]
pub(super) struct IdSet {
    words: Vec<u64>,
}

impl IdSet {
    pub fn is_unused(&self) -> bool {
        self.words.is_empty()
    }

    #[inline(always)]
    pub fn insert(&mut self, id: u32) {
        match self.words.get_mut(id as usize / 64) {
            Some(word) => *word |= 1 << (id % 64),
            None => self.extend_to(id),
        }
    }

    #[cold]
    fn extend_to(&mut self, id: u32) {
        self.words.resize(id as usize / 64, 0);
        self.words.push(1 << (id % 64));
    }

    #[inline(always)]
    pub fn contains(&self, id: u32) -> bool {
        self.words.get(id as usize / 64).is_some_and(|word| word & (1 << (id % 64)) != 0)
    }

    /// Whether it is too large to stay in a core's own cache, beside the entries that pass through.
    #[inline]
    pub fn is_large(&self) -> bool {
        size_of_val(&self.words[..]) > 128 << 10
    }

    #[inline]
    pub fn prefetch(&self, id: u32) {
        self.words.get(id as usize / 64).into_iter().for_each(super::prefetch);
    }

    /// Says whether `id` was there.
    #[inline(always)]
    pub fn remove(&mut self, id: u32) -> bool {
        match self.words.get_mut(id as usize / 64) {
            Some(word) if *word & (1 << (id % 64)) != 0 => {
                *word ^= 1 << (id % 64);
                true
            }
            _ => false,
        }
    }

    /// Takes the ids among the highest 64 that the set has room for, or the `most` highest of them.
    #[inline]
    pub fn pop_some(&mut self, most: usize) -> Option<impl Iterator<Item = u32> + Clone + use<>> {
        let mut word = self.words.pop()?;
        let base = self.words.len() as u32 * 64;
        if word.count_ones() as usize > most {
            let left = (0..most).fold(word, |left, _| left ^ (1 << left.ilog2()));
            self.words.push(left);
            word ^= left;
        }
        Some(std::iter::from_fn(move || {
            let bit = word.checked_ilog2()?;
            word ^= 1 << bit;
            Some(base + bit)
        }))
    }

    pub fn clear(&mut self) {
        self.words.clear();
    }
}
