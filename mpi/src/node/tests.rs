use super::*;
use crate::mpi::{Channel, World};
use crate::wire::Frame;

/// Rank 0 of two. It keeps the frames that it is given, and receives none.
struct Recorder(Arc<Mutex<Vec<Vec<u8>>>>, Vec<usize>);

impl Mpi for Recorder {
    fn world(&self) -> World {
        World {
            rank: 0,
            size: 2,
            largest_tag: 99,
            is_borrowed: false,
            has_finalize_race: false,
        }
    }

    unsafe fn send(&mut self, it: *const [u8], _: u32, _: Channel, token: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.0.lock().push(unsafe { &*it }.to_vec());
        self.1.push(token);
        Ok(())
    }

    unsafe fn receive(&mut self, _: *mut [u8], _: u32, _: u32, _: usize) -> Result<()> {
        unreachable!()
    }

    fn next_frame(&mut self) -> Result<Option<(u32, Vec<u8>)>> {
        Ok(None)
    }

    fn finished(&mut self, tokens: &mut Vec<usize>) -> Result<()> {
        tokens.append(&mut self.1);
        Ok(())
    }

    fn all_gather(&mut self, _: &[u64]) -> Result<Vec<u64>> {
        unreachable!()
    }

    fn all_to_all(&mut self, _: &[u64]) -> Result<Vec<u64>> {
        Ok(vec![0; 2])
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }

    fn abort(&mut self) {}
}

/// No program can choose who has the link at that moment.
#[test]
fn a_farewell_that_is_left_while_another_thread_has_the_link_is_sent_before_closing() {
    let frames = Arc::default();
    let node = Node::new(Box::new(Recorder(Arc::clone(&frames), Vec::new())));
    let mut link = node.link.lock();
    node.send(Address { peer: 1, key: 7 }, Ok(vec![9]));
    let closer = std::thread::spawn(|| node.close());
    while !closer.is_finished() {
        // It lets go only for a thread that waits, which has failed to carry out the order.
        MutexGuard::bump(&mut link);
        std::thread::yield_now();
    }
    closer.join().unwrap().unwrap();
    let (key, bytes) = (7, &[9]);
    let expected = [Frame::Data { key, bytes }.encode()];
    assert_eq!(*frames.lock(), expected);
}
