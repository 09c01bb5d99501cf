//! The arithmetic of windows of one size that start at even steps.

use super::{Window, out_of_range};
use crate::error::BoxError;
use crate::time::Timestamp;

#[derive(Clone, Copy)]
pub(crate) struct Grid {
    size: i64,
    slide: i64,
    /// Where windows start and end, as remainders of `slide`.
    start_phase: i64,
    end_phase: i64,
}

impl Grid {
    /// `size` and `slide` are positive, and small enough that twice their sum fits.
    pub fn new(size: i64, slide: i64, offset: i64) -> Grid {
        let start_phase = offset.rem_euclid(slide);
        Grid { size, slide, start_phase, end_phase: (start_phase + size) % slide }
    }

    pub fn describe(&self) -> String {
        let Grid { size, slide, start_phase, .. } = *self;
        let [size, slide, offset] =
            [size, slide, start_phase].map(|ticks| std::time::Duration::from_nanos(ticks as u64));
        format!("{size:?} every {slide:?} from {offset:?}")
    }

    /// Whether a record can be in several windows.
    pub fn overlaps(&self) -> bool {
        self.size > self.slide
    }

    pub fn slide(&self) -> i64 {
        self.slide
    }

    /// Whether `window`, which may be any, is one of these.
    pub fn has(&self, window: Window) -> bool {
        let start = window.start.as_nanos();
        start.rem_euclid(self.slide) == self.start_phase
            && start.checked_add(self.size) == Some(window.end.as_nanos())
    }

    fn margin(&self) -> i64 {
        self.size + self.slide
    }

    /// The other methods take only times that have passed this check, and so cannot overflow.
    #[inline]
    pub fn check(&self, time: Timestamp) -> Result<(), BoxError> {
        if time > Timestamp::MIN.plus(self.margin()) && time < Timestamp::MAX.plus(-self.margin()) {
            return Ok(());
        }
        Err(out_of_range(time))
    }

    #[inline]
    fn floor(&self, time: Timestamp, phase: i64) -> Timestamp {
        time.plus(-(time.as_nanos() - phase).rem_euclid(self.slide))
    }

    #[inline]
    fn ending_at(&self, end: Timestamp) -> Window {
        Window { start: end.plus(-self.size), end }
    }

    /// The first window that ends after `time`.
    #[inline]
    pub fn first_window(&self, time: Timestamp) -> Window {
        self.ending_at(self.floor(time, self.end_phase).plus(self.slide))
    }

    /// The end of the last window that starts at or before `time`.
    pub fn last_end(&self, time: Timestamp) -> Timestamp {
        self.floor(time, self.start_phase).plus(self.size)
    }

    /// The first window that `watermark`, which may be any, has not completed.
    pub fn first_open_window(&self, watermark: Timestamp) -> Option<Window> {
        let time = watermark.plus(1).max(Timestamp::MIN.plus(self.margin()));
        (time < Timestamp::MAX.plus(-self.slide)).then(|| self.first_window(time))
    }

    /// How many whole slides a window is long.
    pub fn slides(&self) -> i64 {
        self.size / self.slide
    }

    /// The windows that hold `time`, earliest first.
    #[inline]
    pub fn windows(&self, time: Timestamp) -> impl Iterator<Item = Window> + use<> {
        let grid = *self;
        let next = move |window: &Window| Some(grid.ending_at(window.end.plus(grid.slide)));
        std::iter::successors(Some(self.first_window(time)), next)
            .take_while(move |it| it.start <= time)
    }

    /// The span around `time` in which no window starts or ends, unless no window holds it.
    /// There are at most two slices to a slide, whatever the size.
    pub fn slice(&self, time: Timestamp) -> Option<Window> {
        let (last_start, first) = (self.floor(time, self.start_phase), self.first_window(time));
        (first.start <= time).then(|| Window {
            start: last_start.max(first.end.plus(-self.slide)),
            end: first.end.min(last_start.plus(self.slide)),
        })
    }
}
