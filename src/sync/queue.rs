//! A first-come, first-served queue that anyone can leave from the middle. One waiter needs no allocation.

use std::collections::BTreeMap;

/// A place in a queue. Later arrivals have higher keys, and none is issued twice.
pub(super) type Key = u64;

pub(super) struct Queue<T> {
    next_key: Key,
    /// Older than all of `rest`.
    first: Option<(Key, T)>,
    #[expect(clippy::box_collection, reason = "keeps an object within a cache line")]
    rest: Option<Box<BTreeMap<Key, T>>>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { next_key: 0, first: None, rest: None }
    }
}

impl<T> Queue<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.as_ref().map_or(0, |rest| rest.len())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none() && self.rest.is_none()
    }

    #[inline]
    pub(super) fn push(&mut self, waiter: T) -> Key {
        let key = self.next_key;
        self.next_key += 1;
        if self.is_empty() {
            self.first = Some((key, waiter));
        } else {
            self.rest.get_or_insert_default().insert(key, waiter);
        }
        key
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.first.iter().map(|first| &first.1).chain(self.rest.iter().flat_map(|rest| rest.values()))
    }

    /// The oldest waiter whose key is `from` or later.
    #[inline]
    pub(super) fn first_from(&self, from: Key) -> Option<(Key, &T)> {
        match &self.first {
            Some((key, waiter)) if *key >= from => Some((*key, waiter)),
            _ => self.rest.as_ref()?.range(from..).next().map(|(key, waiter)| (*key, waiter)),
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        if let Some((_, waiter)) = self.first.take_if(|(first, _)| *first == key) {
            return Some(waiter);
        }
        let waiter = self.rest.as_mut()?.remove(&key);
        self.rest.take_if(|rest| rest.is_empty());
        waiter
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_list_under_every_short_history() {
        for mut history in 0..4u32.pow(8) {
            let (mut queue, mut list) = (Queue::default(), Vec::new());
            for step in 0..8 {
                match history as usize % 4 {
                    at @ 0..3 if at < list.len() => {
                        let (key, value) = list.remove(at);
                        assert_eq!((queue.remove(key), queue.remove(key)), (Some(value), None));
                    }
                    _ => list.push((queue.push(step), step)),
                }
                history /= 4;
                let entries = std::iter::successors(queue.first_from(0), |(key, _)| queue.first_from(key + 1));
                assert!(entries.map(|(key, value)| (key, *value)).eq(list.iter().copied()));
                assert_eq!(queue.is_empty(), list.is_empty());
            }
        }
    }
}
