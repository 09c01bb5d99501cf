//! A till that sums what is pushed, and rules that it can be given.

use crate::support::Outcome;
use swiftrill::*;

/// The running total after each number. It fails on 13 if it is `superstitious`.
pub fn total(numbers: Stream<u64>, superstitious: bool) -> Collected<u64> {
    let checked = numbers.try_map(move |number| match number {
        13 if superstitious => Err("unlucky"),
        _ => Ok(number),
    });
    checked.key_by(|_| ()).sum("total", |number| *number).map(|(_, total)| total).collect()
}

pub fn till(config: Config) -> (Job, Input<u64>, Collected<u64>) {
    let job = Job::new(config);
    let (input, numbers) = job.input("numbers");
    let totals = total(numbers, false);
    (job, input, totals)
}

/// Replies to each number with the total so far. It ignores 0, keeps 99 and panics on 13.
pub fn bank(job: &Job, options: impl Into<InputOptions<u64>>) -> Requester<u64, u64> {
    let (requester, requests) = job.requests(options);
    type State = (ValueState<u64>, ListState<Request<u64, u64>>);
    #[derive(Clone)]
    struct Bank;
    impl KeyedProcess<(), Request<u64, u64>> for Bank {
        type State = State;
        type Output = ();
        const STATE_NAMES: &[&str] = &["total", "kept"];

        fn on_record(
            &mut self,
            request: Request<u64, u64>,
            (total, kept): &mut State,
            _: &mut Context<'_, (), ()>,
        ) -> Outcome {
            assert_ne!(*request, 13, "unlucky");
            *total.get_or_default() += *request;
            match *request {
                99 => kept.push(request),
                _ => request.reply(*total.get_or_default()),
            }
            Ok(())
        }
    }
    let _ = requests.filter(|number| **number != 0).key_by(|_| ()).process("bank", Bank);
    requester
}

/// Pairs each number with the last rule.
#[derive(Clone)]
pub struct UnderRule;

impl KeyedBroadcastProcess<u64, u64, u64> for UnderRule {
    type Shared = ValueState<u64>;
    type State = ValueState<()>;
    type Output = (u64, u64);

    fn on_broadcast(
        &mut self,
        rule: u64,
        shared: &mut Self::Shared,
        _: &mut Context<'_, (), Self::Output>,
    ) -> Outcome {
        shared.set(rule);
        Ok(())
    }

    fn on_record(
        &mut self,
        number: u64,
        rule: &Self::Shared,
        _: &mut Self::State,
        cx: &mut Context<'_, u64, Self::Output>,
    ) -> Outcome {
        cx.emit((number, rule.get().copied().unwrap_or(0)));
        Ok(())
    }
}
