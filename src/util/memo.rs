//! A map in memory that forgets what was not used lately, so that an evaluator's size stays flat.

use std::collections::HashMap;
use std::hash::Hash;

use parking_lot::Mutex;

/// Keeps two generations. When the young one is full, the old one is dropped.
pub struct Memo<K, V> {
    generation_weight: usize,
    state: Mutex<Generations<K, V>>,
}

struct Generations<K, V> {
    young: HashMap<K, (V, usize)>,
    old: HashMap<K, (V, usize)>,
    young_weight: usize,
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn new(max_weight: usize) -> Self {
        let state = Generations { young: HashMap::new(), old: HashMap::new(), young_weight: 0 };
        Self { generation_weight: max_weight / 2, state: Mutex::new(state) }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        let mut state = self.state.lock();
        if let Some((value, _)) = state.young.get(key) {
            return Some(value.clone());
        }
        let (key, (value, weight)) = state.old.remove_entry(key)?;
        drop(state);
        self.insert(key, value.clone(), weight);
        Some(value)
    }

    pub fn insert(&self, key: K, value: V, weight: usize) {
        if weight > self.generation_weight {
            return;
        }
        let mut state = self.state.lock();
        if state.young_weight + weight > self.generation_weight {
            state.old = std::mem::take(&mut state.young);
            state.young_weight = 0;
        }
        state.young_weight += weight;
        if let Some((_, replaced)) = state.young.insert(key, (value, weight)) {
            state.young_weight -= replaced;
        }
    }

    pub fn clear(&self) {
        let mut state = self.state.lock();
        (state.young, state.old, state.young_weight) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use super::Memo;

    #[test]
    fn keeps_what_is_used_and_forgets_the_rest() {
        let memo = Memo::new(10);
        for key in 0..100 {
            memo.insert(key, key, 1);
            assert_eq!(memo.get(&0), Some(0));
        }
        assert_eq!((memo.get(&50), memo.get(&99)), (None, Some(99)));
    }
}
