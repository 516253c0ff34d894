//! Starts a program, and gives a thread to each of its processes that calls the stand-in runtime.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use crate::protocol;

/// How often the end of the processes is looked for.
const GLANCE: Duration = Duration::from_millis(5);
/// What a main thread has by default: the simulator recurses over a kernel's calls.
const STACK_BYTES: usize = 8 << 20;

/// The process that the checker started.
pub struct Root {
    pub id: u32,
    /// How and when it ended.
    pub end: OnceLock<(ExitStatus, Instant)>,
}

/// A running program.
pub struct Family {
    child: Child,
    listener: UnixListener,
}

impl Family {
    pub fn start(mut command: Command) -> io::Result<Self> {
        // An abstract socket leaves no file behind, and has no limit from the length of `TMPDIR`.
        let name = format!("warpwright-{:x}", RandomState::new().hash_one(std::process::id()));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        command.env(protocol::address_variable(), name);
        // SAFETY: between fork and exec this makes one async-signal-safe call.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        Ok(Family { child: command.spawn()?, listener })
    }

    /// Serves every connection until the program and they have ended. The results are in the order of connection.
    pub fn serve<T: Send>(
        mut self,
        serve: impl Fn(UnixStream, &Root) -> T + Sync,
    ) -> io::Result<(ExitStatus, Vec<T>)> {
        let root = Root { id: self.child.id(), end: OnceLock::new() };
        thread::scope(|scope| {
            let mut servers = Vec::new();
            let accepted = self.accept_all(&root, |socket| {
                if let Some(socket) = socket {
                    let server = thread::Builder::new().stack_size(STACK_BYTES);
                    servers.push(server.spawn_scoped(scope, || serve(socket, &root))?);
                }
                Ok(servers.iter().all(|server| server.is_finished()))
            });
            if accepted.is_err() {
                // The servers wait for its end.
                let _ = self.child.kill();
                let _ = root.end.set((self.child.wait().unwrap_or_default(), Instant::now()));
            }
            let results = servers.into_iter().map(|server| server.join());
            let results =
                results.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            Ok((accepted?, results.collect()))
        })
    }

    /// `offer` takes a new connection, if there is one, and says whether all have been served.
    fn accept_all(
        &mut self,
        root: &Root,
        mut offer: impl FnMut(Option<UnixStream>) -> io::Result<bool>,
    ) -> io::Result<ExitStatus> {
        loop {
            let status = self.child.try_wait()?;
            if let Some(status) = status {
                root.end.get_or_init(|| (status, Instant::now()));
            }
            // A process connects for its child before it ends, so the queue is looked at last.
            let is_idle = offer(None)?;
            match (self.listener.accept(), status) {
                (Ok((socket, _)), _) => drop(offer(Some(socket).filter(is_own_users))?),
                (Err(error), _) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                (Err(_), Some(status)) if is_idle => return Ok(status),
                (Err(_), _) => drop(await_input(&self.listener, GLANCE)),
            }
        }
    }
}

/// Returns whether there is something to read, or an end, within the time.
pub fn await_input(socket: &impl AsRawFd, time: Duration) -> bool {
    let mut wanted = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: it is given one valid entry.
    unsafe { libc::poll(&mut wanted, 1, time.as_millis() as i32) > 0 }
}

/// An abstract socket has no permissions of its own.
fn is_own_users(socket: &UnixStream) -> bool {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: `peer` has `size` bytes, and the other call takes nothing.
    unsafe {
        let place = (&raw mut peer).cast();
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size) == 0
            && peer.uid == libc::geteuid()
    }
}
