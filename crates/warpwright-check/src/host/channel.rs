//! Starts the program and talks to its stand-in runtime. `cuda/runtime/channel.cpp` is the other end.
//!
//! The program sends a request and waits. The checker may then give it commands, and ends with a reply.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::Options;

const REQUEST_TAG: u64 = 1;
const NAME_BYTES: [usize; 2] = [64, 16];
const ARGUMENTS: usize = 24;
const FRAMES: usize = 64;

enum Order {
    Reply,
    Read,
    Write,
    Map,
    Protect,
    Print,
    HeapBlockSize,
    Exit,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    None = libc::PROT_NONE as isize,
    Read = libc::PROT_READ as isize,
    ReadWrite = (libc::PROT_READ | libc::PROT_WRITE) as isize,
}

/// A call that the program is waiting in.
#[derive(Default)]
pub struct Request {
    pub thread: u64,
    /// The function that the user called.
    pub api: String,
    pub operation: String,
    /// Padded with zeros.
    pub arguments: [u64; ARGUMENTS],
    /// Return addresses, innermost first.
    pub frames: Vec<u64>,
}

/// The running program. It is killed when this is dropped.
pub struct Process {
    child: Child,
    socket: UnixStream,
    /// The report of a crash that came in place of a command's acknowledgement.
    interruption: Option<Request>,
}

impl Process {
    pub fn start(executable: &Path, options: &Options, shared: &File) -> io::Result<Self> {
        let (socket, other_end) = UnixStream::pair()?;
        let descriptors = [other_end.as_raw_fd(), shared.as_raw_fd()];
        let mut command = Command::new(executable);
        // Programs look for their data beside argv[0], so it names what nvcc would have left beside the source.
        command.arg0(Path::new(".").join(options.sources[0].with_extension(""))).args(&options.arguments);
        command.env("WARPWRIGHT_DESCRIPTORS", format!("{} {}", descriptors[0], descriptors[1]));
        if let Some(path) = &options.stdout {
            command.stdout(File::create(path)?);
        }
        // SAFETY: between fork and exec this makes only async-signal-safe calls, on descriptors that are open.
        unsafe {
            command.pre_exec(move || {
                for descriptor in descriptors {
                    libc::fcntl(descriptor, libc::F_SETFD, 0);
                }
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        Ok(Process { child: command.spawn()?, socket, interruption: None })
    }

    /// The next request. It fails when the program has ended, or with `WouldBlock` at the deadline.
    pub fn next_request(&mut self, deadline: Option<Instant>) -> io::Result<Request> {
        if let Some(request) = self.interruption.take() {
            return Ok(request);
        }
        if let Some(deadline) = deadline {
            let left = deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::WouldBlock)?;
            self.socket.set_read_timeout(Some(left + Duration::from_millis(1)))?;
        }
        self.receive_words::<1>()?;
        if deadline.is_some() {
            self.socket.set_read_timeout(None)?;
        }
        self.receive_request()
    }

    pub fn reply(&mut self, status: u32, value: u64) -> io::Result<()> {
        self.order(Order::Reply, [status.into(), value, 0])
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.ask(Order::Read, [address, bytes.len() as u64, 0])?;
        self.socket.read_exact(bytes)
    }

    pub fn read_vec(&mut self, address: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.read(address, &mut bytes)?;
        Ok(bytes)
    }

    pub fn read_text(&mut self, address: u64, length: u64) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.read_vec(address, length)?).into_owned())
    }

    pub fn read_words(&mut self, address: u64, count: usize) -> io::Result<Vec<u64>> {
        Ok(words_of(&self.read_vec(address, 8 * count as u64)?).collect())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.ask(Order::Write, [address, bytes.len() as u64, 0])?;
        self.socket.write_all(bytes)
    }

    pub fn write_words(&mut self, address: u64, words: &[u64]) -> io::Result<()> {
        self.write(address, &bytes_of(words))
    }

    /// Maps part of the shared file into the program, and returns whether the address was free.
    pub fn map(&mut self, address: u64, length: u64, offset: u64) -> io::Result<bool> {
        Ok(self.ask(Order::Map, [address, length, offset])? != 0)
    }

    pub fn protect(&mut self, address: u64, length: u64, protection: Protection) -> io::Result<()> {
        self.order(Order::Protect, [address, length, protection as u64])
    }

    /// Writes through the program's own `stdout`, so that the text keeps its place among the host's.
    pub fn print(&mut self, text: &[u8]) -> io::Result<()> {
        self.order(Order::Print, [0, text.len() as u64, 0])?;
        self.socket.write_all(text)
    }

    /// The size of the block from `malloc` or `new` that starts at an address, if the runtime knows of one.
    pub fn heap_block_size(&mut self, address: u64) -> io::Result<Option<u64>> {
        Ok(Some(self.ask(Order::HeapBlockSize, [address, 0, 0])?).filter(|&size| size > 0))
    }

    /// Ends a program that waits in a request, giving it a moment to flush its output.
    pub fn dismiss(&mut self) -> io::Result<()> {
        self.order(Order::Exit, [0; 3])?;
        self.socket.set_read_timeout(Some(Duration::from_secs(2)))?;
        self.socket.read(&mut [0]).map(drop)
    }

    /// Waits for the end, and returns the status as a shell shows it and the signal if there was one.
    pub fn wait(&mut self) -> io::Result<(i32, Option<i32>)> {
        let status = self.child.wait()?;
        Ok((status.code().unwrap_or(128 + status.signal().unwrap_or(0)), status.signal()))
    }

    fn order(&mut self, order: Order, [a, b, c]: [u64; 3]) -> io::Result<()> {
        self.socket.write_all(&bytes_of(&[order as u64, a, b, c]))
    }

    fn ask(&mut self, order: Order, arguments: [u64; 3]) -> io::Result<u64> {
        self.order(order, arguments)?;
        if self.receive_words()? == [REQUEST_TAG] {
            self.interruption = Some(self.receive_request()?);
            return Err(ErrorKind::Interrupted.into());
        }
        Ok(self.receive_words::<1>()?[0])
    }

    fn receive_request(&mut self) -> io::Result<Request> {
        let [thread] = self.receive_words()?;
        let mut names = [0; NAME_BYTES[0] + NAME_BYTES[1]];
        self.socket.read_exact(&mut names)?;
        let (api, operation) = names.split_at(NAME_BYTES[0]);
        let [api, operation] = [api, operation].map(|name| String::from_utf8_lossy(name).replace('\0', ""));
        let arguments = self.receive_words()?;
        let frames = self.receive_words::<FRAMES>()?.into_iter().take_while(|&frame| frame != 0).collect();
        Ok(Request { thread, api, operation, arguments, frames })
    }

    fn receive_words<const N: usize>(&mut self) -> io::Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.socket.read_exact(words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the program has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn words_of(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word))
}
