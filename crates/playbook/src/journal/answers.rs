//! A large answer is written once, however many steps get it.

use std::collections::HashMap;

use super::Journal;
use super::identity::Key;
use super::lossless::LosslessValue;
use super::record::Record;
use crate::value::Value;

/// In bytes. A smaller answer takes little more room than a reference to it.
const LARGE: usize = 512;
const BYTES_KEPT: usize = 32 << 20;

#[derive(Default)]
pub struct WrittenAnswers {
    /// For each question, the latest answer and its number.
    latest: HashMap<Key, (Value, u64)>,
    bytes: usize,
    count: u64,
}

impl Journal {
    /// The number under which the answer is on record; `None` if it is too small to have one.
    pub(super) fn write_large_answer(&self, question: &Value, answer: &Value) -> Option<u64> {
        let size = answer.contents().size;
        if size < LARGE || self.storage.is_none() {
            return None;
        }
        let question = Key::default().then_value(question);
        // Held until the answer is written, so that no reference to it comes first.
        let written = &mut *self.written_answers.lock();
        if let Some((_, number)) =
            written.latest.get(&question).filter(|(known, _)| known.is_identical(answer))
        {
            return Some(*number);
        }
        if written.bytes > BYTES_KEPT {
            written.latest.clear();
            written.bytes = 0;
        }
        written.count += 1;
        written.bytes += size;
        let number = written.count;
        self.append(|| Record::Answer { number, answer: LosslessValue(answer.clone()) });
        written.latest.insert(question, (answer.clone(), number));
        Some(number)
    }
}
