//! One run of a program: takes the requests of each of its processes in turn, and answers them from its device.

mod crash;
mod driver;
mod graphs;
mod python;
mod runtime;
mod toolkit;

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use crate::device::{Caller, Device, Failure, Served, Setting};
use crate::host::{Family, Images, Incoming, Process, Root};
use crate::protocol::{Code, Reply, Request};
use crate::report::Report;

/// How long a process that outlives the program may go without a call.
const LINGERING: Duration = Duration::from_secs(10);
/// How often a silent process is given a thought.
const PATIENCE: Duration = Duration::from_millis(100);
const GARBLED: &str = "the program overwrote the state of the stand-in runtime";

/// Serves all the program's processes, and merges their reports. `on_start` is called as each starts to call.
pub fn serve(family: Family, setting: Setting, on_start: &(dyn Fn() + Sync)) -> io::Result<Report> {
    let (status, served) = family.serve(|socket, root| serve_process(socket, root, setting, on_start))?;
    let mut reports = served.into_iter().filter_map(Result::transpose).collect::<io::Result<Vec<_>>>()?;
    // Which of the others came first is chance.
    reports.sort_by_cached_key(|(is_root, report)| (!is_root, report.json()));
    let was_stopped = reports.iter().any(|(is_root, report)| *is_root && report.exit_status.is_none());
    let mut whole = Report::new(setting.card.title);
    whole.exit_status = (!was_stopped).then(|| as_in_shell(status));
    reports.into_iter().for_each(|(_, report)| whole.merge(report));
    Ok(whole)
}

/// Returns whether it is the program's first process, and its report, unless it never called.
fn serve_process(
    socket: UnixStream,
    root: &Root,
    setting: Setting,
    on_start: &dyn Fn(),
) -> io::Result<Option<(bool, Report)>> {
    let mut process = Process::new(socket);
    let Ok(first) = next_request(&mut process, root, None) else { return Ok(None) };
    let Request::Start(start) = first.request else { return Ok(None) };
    process.id = Some(start.process);
    let mut device = Device::new(setting, process)?;
    device.reporter.symbols.images = Images::of(start.process)?;
    on_start();

    let is_root = start.process == root.id;
    if !serve_requests(&mut device, first, root) {
        device.reporter.report.exit_status = None;
    } else if is_root {
        let (status, _) = *root.end.wait();
        device.reporter.report.exit_status = Some(as_in_shell(status));
        crash::report_unheard_signal(&mut device.reporter, status.signal());
    }
    Ok(Some((is_root, device.finish())))
}

/// Fails with `WouldBlock` at the deadline, and with `TimedOut` if the process only lingers.
fn next_request(process: &mut Process, root: &Root, deadline: Option<Instant>) -> io::Result<Incoming> {
    let since = Instant::now();
    while deadline.is_none_or(|deadline| Instant::now() < deadline) {
        match process.next_request(PATIENCE) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            other => return other,
        }
        if root.end.get().is_some_and(|&(_, ended)| ended.max(since).elapsed() > LINGERING) {
            return Err(ErrorKind::TimedOut.into());
        }
    }
    Err(ErrorKind::WouldBlock.into())
}

/// Returns whether the process ended by itself.
fn serve_requests(device: &mut Device, mut incoming: Incoming, root: &Root) -> bool {
    while reply_to(device, incoming) {
        let deadline = device.deadline();
        let message = match next_request(&mut device.process, root, deadline) {
            Ok(next) => {
                incoming = next;
                continue;
            }
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock => None,
                ErrorKind::InvalidData => Some(GARBLED),
                ErrorKind::TimedOut => {
                    Some("a process was still running after the program had ended, and was stopped")
                }
                _ => return true,
            },
        };
        let gap = message.map(|message| device.reporter.gap(0, message.into(), None));
        device.reporter.report.gaps.extend(gap);
        device.process.kill();
        break;
    }
    false
}

/// Returns whether the process may go on.
fn reply_to(device: &mut Device, incoming: Incoming) -> bool {
    let served = serve_one(device, incoming);
    let is_pending = matches!(served, Err(Failure::Pending));
    let (code, answer) = match served {
        Ok(answer) => (Code::SUCCESS, answer),
        Err(Failure::Pending) => (Code::SUCCESS, Vec::new()),
        Err(Failure::Quiet(code)) => (code, Vec::new()),
        Err(Failure::Refused(refusal)) => (device.report_refusal(refusal), Vec::new()),
        // The process has crashed or ended, and the next turn finds out which.
        Err(Failure::Disconnected) => return true,
        Err(Failure::Stop(gap)) => {
            device.reporter.report.gaps.extend(gap);
            let _ = device.flush_output();
            device.process.dismiss();
            return false;
        }
    };
    let answer_bytes = size_of_val(answer.as_slice()) as u64;
    let reply = Reply { status: code.0, is_pending, answer_bytes, watching: device.watching() };
    let _ = device.process.reply(reply, &answer);
    true
}

fn serve_one(device: &mut Device, incoming: Incoming) -> Served<Vec<u64>> {
    let Incoming { envelope, request, api, frames, python, accesses } = incoming;
    device.caller = Caller {
        tag: device.reporter.tag_with_python(api, frames, python),
        thread: envelope.thread,
        threads: envelope.threads,
        callback: envelope.callback,
        ordinal: (envelope.ordinal as usize).min(device.cards.count() - 1),
    };
    device.check_host_accesses(&accesses);
    runtime::answer(device, request)
}

fn as_in_shell(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}
