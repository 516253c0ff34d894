//! Talks to the stand-in runtime in one process. `cuda/runtime/channel.cpp` is the other end.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::family::await_input;
use super::python::{PythonFrame, python_frames};
use crate::protocol::{self, Envelope, HostAccess, Message, Reply, Request, Text, Wire};

/// No part of a request is this long, unless the program has overwritten its runtime.
const ABSURD_BYTES: u64 = 1 << 24;

/// A request that the program is waiting in.
pub struct Incoming {
    pub envelope: Envelope,
    pub request: Request,
    /// The function that the user called.
    pub api: String,
    /// Return addresses, innermost first.
    pub frames: Vec<u64>,
    /// The Python code that called that, innermost first.
    pub python: Vec<PythonFrame>,
    /// What the host code has touched since the last request.
    pub accesses: Vec<HostAccess>,
}

pub struct Process {
    /// It is known from the first request.
    pub id: Option<u32>,
    socket: BufReader<UnixStream>,
    /// The report of a crash that came in place of a command's acknowledgement.
    interruption: Option<Incoming>,
}

impl Process {
    pub fn new(socket: UnixStream) -> Self {
        Process { id: None, socket: BufReader::new(socket), interruption: None }
    }

    /// The next request. It fails when the process has ended, with `WouldBlock` if none comes within `patience`, and
    /// with `InvalidData` if what came makes no sense.
    pub fn next_request(&mut self, patience: Duration) -> io::Result<Incoming> {
        if let Some(incoming) = self.interruption.take() {
            return Ok(incoming);
        }
        if self.socket.buffer().is_empty() && !await_input(self.socket.get_ref(), patience) {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.receive()
    }

    pub fn reply(&mut self, reply: Reply, answer: &[u64]) -> io::Result<()> {
        let mut words = words_of_command(reply);
        words.extend(answer);
        self.send(&bytes_of(&words))
    }

    /// Gives a command that is not acknowledged.
    pub fn tell(&mut self, command: impl Message) -> io::Result<()> {
        self.send(&bytes_of(&words_of_command(command)))
    }

    pub fn read(&mut self, start: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.ask(protocol::Read { start, bytes: bytes.len() as u64 })?;
        self.socket.read_exact(bytes)
    }

    pub fn read_vec(&mut self, start: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.read(start, &mut bytes)?;
        Ok(bytes)
    }

    pub fn read_text(&mut self, text: Text) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.read_vec(text.start, text.bytes)?).into_owned())
    }

    pub fn read_words(&mut self, start: u64, count: usize) -> io::Result<Vec<u64>> {
        Ok(words_of(&self.read_vec(start, 8 * count as u64)?).collect())
    }

    pub fn write(&mut self, start: u64, bytes: &[u8]) -> io::Result<()> {
        self.ask(protocol::Write { start, bytes: bytes.len() as u64 })?;
        self.send(bytes)
    }

    /// Flips these bits of the program's memory.
    pub fn flip(&mut self, start: u64, bits: &[u8]) -> io::Result<()> {
        self.ask(protocol::Flip { start, bytes: bits.len() as u64 })?;
        self.send(bits)
    }

    /// Maps part of the shared file into the program, and returns whether the address was free.
    pub fn map(&mut self, start: u64, bytes: u64, offset: u64) -> io::Result<bool> {
        Ok(self.ask(protocol::Map { start, bytes, offset })? != 0)
    }

    /// Writes through the program's own `stdout`, so that the text keeps its place among the host's.
    pub fn print(&mut self, text: &[u8]) -> io::Result<()> {
        self.tell(protocol::Print { bytes: text.len() as u64 })?;
        self.send(text)
    }

    /// The size of the block from `malloc` or `new` that starts at an address, if the runtime knows of one.
    pub fn heap_block_size(&mut self, start: u64) -> io::Result<Option<u64>> {
        Ok(Some(self.ask(protocol::HeapBlockSize { start })?).filter(|&size| size > 0))
    }

    /// Ends a program that waits in a request, giving it a moment to flush its output.
    pub fn dismiss(&mut self) {
        if self.tell(protocol::Quit {}).is_ok() && !await_input(self.socket.get_ref(), Duration::from_secs(2))
        {
            self.kill();
        }
    }

    /// For a process whose connection is still open, so that its number is still its own.
    pub fn kill(&self) {
        if let Some(id) = self.id.and_then(|id| i32::try_from(id).ok()).filter(|&id| id > 1) {
            // SAFETY: it takes no pointer.
            unsafe { libc::kill(id, libc::SIGKILL) };
        }
    }

    fn ask(&mut self, command: impl Message) -> io::Result<u64> {
        self.tell(command)?;
        let incoming = self.receive()?;
        if let Request::Acknowledge(acknowledgement) = incoming.request {
            return Ok(acknowledgement.value);
        }
        self.interruption = Some(incoming);
        Err(ErrorKind::Interrupted.into())
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.socket.get_mut().write_all(bytes)
    }

    fn receive(&mut self) -> io::Result<Incoming> {
        let envelope: Envelope = self.receive_values(1)?[0];
        let request = self.receive_bytes(envelope.request_bytes)?;
        let request = Request::take(envelope.kind, &mut words_of(&request)).ok_or(ErrorKind::InvalidData)?;
        Ok(Incoming {
            envelope,
            request,
            api: String::from_utf8_lossy(&self.receive_bytes(envelope.api_bytes)?).into_owned(),
            frames: self.receive_values(envelope.frames)?,
            python: python_frames(&String::from_utf8_lossy(&self.receive_bytes(envelope.python_bytes)?))
                .collect(),
            accesses: self.receive_values(envelope.accesses)?,
        })
    }

    fn receive_values<T: Wire>(&mut self, count: u64) -> io::Result<Vec<T>> {
        let bytes = self.receive_bytes(count.saturating_mul(8 * T::WORDS as u64))?;
        let mut words = words_of(&bytes);
        (0..count).map(|_| T::take(&mut words).ok_or(ErrorKind::InvalidData.into())).collect()
    }

    fn receive_bytes(&mut self, count: u64) -> io::Result<Vec<u8>> {
        if count > ABSURD_BYTES {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; count as usize];
        self.socket.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

fn words_of_command<C: Message>(command: C) -> Vec<u64> {
    let mut words = vec![C::KIND];
    command.put(&mut words);
    words
}

fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn words_of(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word))
}
