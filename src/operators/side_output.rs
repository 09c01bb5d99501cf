//! The further outputs of a process function, each with a type of its own.

use crate::runtime::{Output, Outputs, Signal};
use crate::time::Timestamp;
use std::any::{Any, type_name};
use std::marker::PhantomData;

/// Names a side output of a process function, and gives the type of its records.
///
/// ```
/// use swiftrill::{Config, Job, OutputTag};
///
/// const REJECTED: OutputTag<String> = OutputTag::new("rejected");
///
/// let job = Job::new(Config::new());
/// let numbers = job.iter("lines", ["1", "two", "3"]).process_fn(|line, cx| {
///     match line.parse::<u32>() {
///         Ok(number) => cx.emit(number),
///         Err(error) => cx.emit_to(REJECTED, format!("{line}: {error}")),
///     }
///     Ok(())
/// });
/// let (rejected, numbers) = (numbers.side_output(REJECTED).collect(), numbers.collect());
/// job.run()?;
/// assert_eq!(numbers.take(), [1, 3]);
/// assert_eq!(rejected.take(), ["two: invalid digit found in string"]);
/// # Ok::<(), swiftrill::Error>(())
/// ```
pub struct OutputTag<T> {
    pub(crate) name: &'static str,
    records: PhantomData<fn(T) -> T>,
}

impl<T> OutputTag<T> {
    /// Tags with one name stand for the same output of a function, and must have one type.
    pub const fn new(name: &'static str) -> Self {
        OutputTag { name, records: PhantomData }
    }
}

impl<T> Clone for OutputTag<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for OutputTag<T> {}

trait AnyOutput: Outputs + Any {}

impl<T: 'static> AnyOutput for Output<T> {}

#[derive(Default)]
pub(crate) struct Sides {
    outputs: Vec<(&'static str, Box<dyn AnyOutput>)>,
    is_flooded: bool,
}

impl Sides {
    pub fn add<T: 'static>(&mut self, tag: OutputTag<T>, output: Output<T>) {
        self.outputs.push((tag.name, Box::new(output)));
    }

    pub(super) fn push<T: 'static>(&mut self, tag: OutputTag<T>, time: Timestamp, record: T) {
        let Some((name, output)) = self.outputs.iter_mut().find(|it| it.0 == tag.name) else {
            return;
        };
        let Some(output) = (&mut **output as &mut dyn Any).downcast_mut::<Output<T>>() else {
            panic!(
                "the side output `{name}` was taken with another type than {}",
                type_name::<T>()
            );
        };
        output.push(time, record);
        self.is_flooded |= output.is_flooded();
    }
}

impl Outputs for Sides {
    #[inline]
    fn has_room(&mut self) -> bool {
        self.is_flooded = false;
        self.outputs.iter_mut().all(|(_, output)| output.has_room())
    }

    #[inline]
    fn is_flooded(&self) -> bool {
        self.is_flooded
    }

    #[inline]
    fn mark(&mut self, watermark: Timestamp) {
        self.outputs.iter_mut().for_each(|(_, output)| output.mark(watermark));
    }

    fn weigh(&mut self, record_bytes: usize) {
        self.outputs.iter_mut().for_each(|(_, output)| output.weigh(record_bytes));
    }

    fn signal(&mut self, signal: Signal) {
        self.outputs.iter_mut().for_each(|(_, output)| output.signal(signal.clone()));
    }

    #[inline]
    fn flush(&mut self, is_streaming: bool) -> bool {
        self.outputs.iter_mut().fold(false, |did, (_, output)| did | output.flush(is_streaming))
    }
}
