use variflow::prelude::*;

use variflow::__private::{Gather, Gathered, Handles, ReadAndWritten};

type Written<'a> = Handles<'a, ReadAndWritten<[Vector<u32>]>>;

fn shared<'a>(list: &'a [&'a Vector<u32>]) -> Written<'a> {
    Gathered::<ReadAndWritten<[Vector<u32>]>>::gather(list)
}

fn kept(handles: Written<'_>) -> Written<'static> {
    handles.extend()
}

fn main() {}
