//! Sockets that one thread reads in the order in which their responses are complete, so that a
//! server which answers out of order is not held to its slowest answer.

use std::collections::VecDeque;
use std::ffi::{c_int, c_short, c_ulong};
use std::io::{self, Read};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::os::linux::net::TcpStreamExt;

pub struct Socket {
    pub stream: TcpStream,
    /// Read while waiting for a response to be complete.
    early: VecDeque<u8>,
}

impl Socket {
    pub fn new(stream: TcpStream) -> Self {
        Self { stream, early: VecDeque::new() }
    }

    /// Takes what has arrived, and says whether that completes an HTTP response.
    fn gather(&mut self) -> bool {
        let mut piece = [0; 4096];
        let length = self.stream.read(&mut piece).expect("read from the server");
        assert!(length > 0, "the server closed the connection");
        self.early.extend(&piece[..length]);
        let is_complete = is_complete(&String::from_utf8_lossy(self.early.make_contiguous()));
        if !is_complete {
            self.acknowledge();
        }
        is_complete
    }

    /// A server that leaves Nagle's algorithm on would wait 40 ms to send more.
    pub fn acknowledge(&self) {
        self.stream.set_quickack(true).expect("acknowledge");
    }
}

fn is_complete(response: &str) -> bool {
    let Some((head, body)) = response.split_once("\r\n\r\n") else { return false };
    let mut fields = head.lines().filter_map(|line| line.split_once(": "));
    match fields.find(|(name, _)| name.eq_ignore_ascii_case("content-length")) {
        Some((_, length)) => body.len() >= length.parse().expect("a length"),
        None => response.ends_with("\r\n0\r\n\r\n"),
    }
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.early.is_empty() { self.stream.read(bytes) } else { self.early.read(bytes) }
    }
}

/// Waits for bytes, and returns the places of the sockets whose responses they complete.
pub fn completed(mut sockets: Vec<&mut Socket>) -> Vec<usize> {
    #[repr(C)]
    struct PollFd {
        fd: c_int,
        events: c_short,
        happened: c_short,
    }
    const READABLE: c_short = 1;
    unsafe extern "C" {
        fn poll(fds: *mut PollFd, count: c_ulong, timeout: c_int) -> c_int;
    }
    let watch = |fd| PollFd { fd, events: READABLE, happened: 0 };
    let mut fds: Vec<_> = sockets.iter().map(|socket| watch(socket.stream.as_raw_fd())).collect();
    // SAFETY: the pointer and the count are those of `fds`.
    assert!(unsafe { poll(fds.as_mut_ptr(), fds.len() as c_ulong, -1) } > 0, "cannot poll");
    (0..fds.len()).filter(|at| fds[*at].happened != 0 && sockets[*at].gather()).collect()
}
