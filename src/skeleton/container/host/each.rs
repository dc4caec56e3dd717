//! The loops that take the elements one by one, in any order.

use crate::algorithm::host::Threads;
use crate::skeleton::{Element, Elemental, Mut, Ref, over};

pub fn map<F, T: Element, U: Element>(threads: Threads, f: F, x: &[T], y: &mut [U])
where
    F: Elemental<Input = (T,), Output = U>,
{
    let body = move |(y, &x): (&mut U, &T)| *y = f.apply((x,));
    match threads {
        Threads::One => y.iter_mut().zip(x).for_each(body),
        Threads::All => _ = over(y).zip(x).map(body).estimate(f.estimate()).run(),
    }
}

pub fn zip_map<F, A: Element, B: Element, U: Element>(
    threads: Threads,
    f: F,
    x: &[A],
    y: &[B],
    z: &mut [U],
) where
    F: Elemental<Input = (A, B), Output = U>,
{
    let body = move |((z, &x), &y): ((&mut U, &A), &B)| *z = f.apply((x, y));
    match threads {
        Threads::One => z.iter_mut().zip(x).zip(y).for_each(body),
        Threads::All => _ = over(z).zip(x).zip(y).map(body).estimate(f.estimate()).run(),
    }
}

pub fn read<F, T: Element>(threads: Threads, f: F, x: &[T])
where
    F: Elemental<Input = (Ref<T>,), Output = ()>,
{
    let body = move |x: &T| f.apply((x,));
    match threads {
        Threads::One => x.iter().for_each(body),
        Threads::All => _ = over(x).map(body).estimate(f.estimate()).run(),
    }
}

pub fn write<F, T: Element>(threads: Threads, f: F, x: &mut [T])
where
    F: Elemental<Input = (), Output = T>,
{
    each_mut(threads, f, x, move |x| *x = f.apply(()));
}

pub fn update<F, T: Element>(threads: Threads, f: F, x: &mut [T])
where
    F: Elemental<Input = (Mut<T>,), Output = ()>,
{
    each_mut(threads, f, x, move |x| f.apply((x,)));
}

fn each_mut<T: Send>(
    threads: Threads,
    f: impl Elemental,
    x: &mut [T],
    body: impl Fn(&mut T) + Sync,
) {
    match threads {
        Threads::One => x.iter_mut().for_each(body),
        Threads::All => _ = over(x).map(body).estimate(f.estimate()).run(),
    }
}
