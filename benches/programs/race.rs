//! Races a program against its peer.

use std::time::Duration;

use crate::support::{PAIRS, Target, alternate, median, report};

/// Long enough for the idle threads of the side that ran last to stop spinning.
const REST: Duration = Duration::from_millis(20);

/// Each side returns its own time in seconds, so that it can prepare and check off the clock.
/// Our time over the peer's should be at most `limit`.
pub fn compare(
    name: &str,
    peer: &str,
    limit: f64,
    ours: impl FnMut() -> f64,
    theirs: impl FnMut() -> f64,
) {
    let pairs = std::env::var("PAIRS").map_or(PAIRS, |it| it.parse().expect("PAIRS is a count"));
    let times = alternate(pairs, rested(ours), rested(theirs));
    let threads = rayon::current_num_threads();
    for (peer, times) in [("variflow", &times.ours), (peer, &times.theirs)] {
        let value = median(times) * 1e3;
        println!(
            r#"{{"peer":"{peer}","workload":"{name}","threads":{threads},"value":{value:.2},"unit":"ms"}}"#
        );
    }
    let label = format!("{name}, time over {peer}'s");
    report(&label, times.ratio(), Target::AtMost(limit));
}

fn rested(mut side: impl FnMut() -> f64) -> impl FnMut() -> f64 {
    move || {
        std::thread::sleep(REST);
        side()
    }
}
