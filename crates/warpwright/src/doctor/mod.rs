//! What this machine has, and whether its card computes correctly: what `warpwright doctor` runs.

mod probe;
mod survey;

pub use survey::{Fact, survey};
use xxhash_rust::xxh3::xxh3_64;

use crate::bench::{Suite, Workload, workloads};
use crate::{Device, Error, Result};

/// What a self-test concludes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verdict {
    /// Every run agreed with the CPU.
    Sound,
    /// The same values were wrong in every run, which points to the library, the compiler or the driver.
    Software,
    /// The errors moved between runs, which points to the card, its memory, its clocks or its power.
    Hardware,
    /// The errors followed one multiprocessor, numbered as by `%smid`.
    Multiprocessor(u32),
}

/// One repeated test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SelfTest {
    /// What was run.
    pub name: String,
    /// The verdicts are ordered, and the greatest among the tests is the card's.
    pub verdict: Verdict,
    /// What was seen, unless the verdict is sound.
    pub evidence: String,
}

/// Runs texture reads and each operation `runs` times, at least twice, against the CPU.
/// On the CPU it compares the widest instruction set with the plainest.
pub fn self_test(device: &Device, runs: usize) -> Result<Vec<SelfTest>> {
    test_workloads(device, runs.max(2), &workloads(Suite::SelfTest))
}

fn test_workloads(device: &Device, runs: usize, workloads: &[Workload]) -> Result<Vec<SelfTest>> {
    let mut tests = Vec::from_iter(device.queue().map(|queue| probe::run(&queue, runs)).transpose()?);
    let (progress, mut quiet) = (device.run("self-test", &[])?, device.clone());
    quiet.settings.progress = None;
    for (index, workload) in workloads.iter().enumerate() {
        tests.push(repeat(&quiet, workload, runs)?);
        progress.report((index + 1) as f64 / workloads.len() as f64)?;
    }
    Ok(tests)
}

fn repeat(device: &Device, workload: &Workload, runs: usize) -> Result<SelfTest> {
    let buffer = device.upload(&workload.buffer()?)?;
    let input = workload.input_in(&buffer)?;
    // A wrong intermediate value can crash a later kernel, so such a failure is a result too.
    let outcome = |device: &Device| match device
        .apply(&*workload.operation, &input)
        .and_then(|result| result.to_host())
    {
        Ok(result) => Ok(Ok(xxh3_64(result.as_slice()?))),
        Err(Error::Mismatch(failure) | Error::Finding(failure) | Error::Driver(failure)) => Ok(Err(failure)),
        Err(error) => Err(error),
    };
    let mut outcomes = (0..runs).map(|_| outcome(device)).collect::<Result<Vec<_>>>()?;
    let verified = outcome(&device.clone().with_verify(true))?;
    outcomes.extend(verified.is_ok().then(|| verified.clone()));
    outcomes.sort();
    outcomes.dedup();

    let (verdict, evidence) = match (outcomes.len(), verified) {
        (1, Ok(_)) => (Verdict::Sound, String::new()),
        // The verified run itself may be the one that was hit.
        (1, Err(failure)) if outcome(&device.clone().with_verify(true))?.is_ok() => {
            (Verdict::Hardware, format!("once, {failure}"))
        }
        (1, Err(failure)) => (Verdict::Software, format!("in every run, {failure}")),
        (count, _) => (Verdict::Hardware, format!("the same input gave {count} different results")),
    };
    Ok(SelfTest { name: workload.name().to_owned(), verdict, evidence })
}

#[cfg(test)]
mod tests {
    use warpwright_sim::Fault;

    use super::*;
    use crate::gpu::Card;
    use crate::{Convolve, DType, Shape};

    fn verdicts(fault: Option<Fault>) -> Vec<Verdict> {
        let device = Device::on_card(Card::simulated("gtx1650", fault).unwrap());
        let blur = Workload::new(
            Suite::SelfTest,
            "blur",
            Shape::new(90, 200, 1),
            DType::F32,
            Convolve::gaussian(1.0),
        );
        test_workloads(&device, 4, &[blur]).unwrap().iter().map(|test| test.verdict).collect()
    }

    #[test]
    fn a_sound_card_passes_every_test() {
        for device in [crate::testing::gpu(), Device::cpu()] {
            let tests = self_test(&device, 2).unwrap();
            assert!(
                tests.len() >= 5 && tests.iter().all(|test| test.verdict == Verdict::Sound),
                "{tests:#?}"
            );
        }
    }

    #[test]
    fn errors_that_stay_put_blame_software() {
        assert_eq!(verdicts(Some(Fault::Repeatable { one_in: 500 })), [Verdict::Software; 2]);
    }

    #[test]
    fn errors_that_move_blame_hardware() {
        assert_eq!(verdicts(Some(Fault::Random { one_in: 500, seed: 1 })), [Verdict::Hardware; 2]);
    }

    #[test]
    fn errors_that_follow_a_multiprocessor_name_it() {
        assert_eq!(
            verdicts(Some(Fault::Multiprocessor { index: 5, one_in: 300 }))[0],
            Verdict::Multiprocessor(5)
        );
    }
}
