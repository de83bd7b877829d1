//! The loop that mutates and tries, and the watchdog that ends it if one input takes too long.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use crate::mutate::mutate;

/// Long, since the build is not optimised and the machine may be busy.
const HANG: Duration = Duration::from_secs(60);
/// How many mutated inputs are kept to be mutated further, and how large they may be.
const KEPT: usize = 512;
const KEPT_BYTES: usize = 8 * 1024;

pub struct Campaign {
    pub seed: u64,
    pub time: Duration,
    pub inputs: u64,
}

#[derive(Default)]
pub struct Tally {
    pub tried: u64,
    pub accepted: u64,
}

impl Campaign {
    /// Each input is in `file` while it is tried. The file is removed only if all went well.
    pub fn run(&self, seeds: Vec<Vec<u8>>, file: &Path, accepts: impl Fn(&[u8]) -> Result<bool>) -> Result<Tally> {
        let (pulse, pulses) = mpsc::channel();
        std::thread::spawn(move || {
            if stalls(&pulses, HANG) {
                println!("an input has hung for {HANG:?}");
                std::process::exit(1);
            }
        });
        let (saved, began, mut random) = (File::create(file)?, Instant::now(), Rng::with_seed(self.seed));
        let (mut tally, mut kept) = (Tally::default(), Vec::<Vec<u8>>::new());
        while tally.tried < self.inputs && began.elapsed() < self.time {
            let parents = if kept.is_empty() || random.bool() { &seeds } else { &kept };
            let (parent, donor) = (&parents[random.usize(..parents.len())], &seeds[random.usize(..seeds.len())]);
            let input = mutate(parent, donor, &mut random);
            saved.write_all_at(&input, 0)?;
            saved.set_len(input.len() as u64)?;
            let is_accepted = accepts(&input)?;
            pulse.send(())?;
            tally.tried += 1;
            tally.accepted += u64::from(is_accepted);
            // With no coverage to go by, what a parser accepts is the best guess at what leads deeper into it.
            if is_accepted && input.len() <= KEPT_BYTES {
                if kept.len() == KEPT {
                    kept.swap_remove(random.usize(..KEPT));
                }
                kept.push(input);
            }
        }
        fs::remove_file(file)?;
        Ok(tally)
    }
}

/// Returns true as soon as the pulses stop for `limit`, and false when their sender is done.
fn stalls(pulses: &Receiver<()>, limit: Duration) -> bool {
    std::iter::repeat_with(|| pulses.recv_timeout(limit)).find_map(Result::err) == Some(RecvTimeoutError::Timeout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_input_that_fails_is_left_in_the_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let campaign = Campaign { seed: 1, time: Duration::MAX, inputs: 100_000 };
        let has_bug = |input: &[u8]| input.windows(2).any(|pair| pair == b"[[");
        let parse = |input: &[u8]| if has_bug(input) { anyhow::bail!("a bug") } else { Ok(true) };
        assert!(campaign.run(vec![b"a: [b]".to_vec()], file.path(), parse).is_err());
        assert!(has_bug(&fs::read(file.path()).unwrap()));
    }

    #[test]
    fn silence_is_a_hang_and_the_end_is_not() {
        let (pulse, pulses) = mpsc::channel();
        pulse.send(()).unwrap();
        assert!(stalls(&pulses, Duration::from_millis(1)));
        drop(pulse);
        assert!(!stalls(&pulses, HANG));
    }
}
