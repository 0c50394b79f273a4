//! A few remembered results, held without allocating.

const ENTRIES: usize = 8;

pub struct Cache<K, V> {
    keys: [Option<K>; ENTRIES],
    values: [Option<V>; ENTRIES],
    /// The entry to replace next.
    oldest: usize,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Cache {
            keys: [const { None }; ENTRIES],
            values: [const { None }; ENTRIES],
            oldest: 0,
        }
    }
}

impl<K: Copy + PartialEq, V> Cache<K, V> {
    /// The value for a key, made if it is not among the latest.
    #[inline]
    pub fn get(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        let found = self.keys.iter().position(|known| *known == Some(key));
        let index = found.unwrap_or_else(|| {
            let index = self.oldest;
            self.oldest = (index + 1) % ENTRIES;
            self.keys[index] = Some(key);
            self.values[index] = None;
            index
        });
        self.values[index].get_or_insert_with(make)
    }
}
