//! A container of one value of any type, which stays on the host.

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::Arc;

use super::raw::vector_buffer;
use super::{Operand, Vector, invalid};
use crate::memory::Buffer;
use crate::variant::Access;
use crate::{Error, Result};

/// A value of any type that calls read and write in program order, such as a factorisation or a
/// hash table. A variant receives it as `&T` or `&mut T`.
///
/// It never leaves the host: a GPU variant that needs it annotates it `R`, `W` or `RW`. Methods that
/// give the value wait and fail as [`Vector`]'s do.
pub struct Object<T> {
    /// One byte that stands for the value. It has the turns and the poison.
    token: Vector<u8>,
    /// Empty only if the call that was to make the value has not, or the object has been consumed.
    value: Arc<UnsafeCell<Option<T>>>,
}

// SAFETY: the value is shared as a `RwLock`'s is, with the token's turns for the lock.
unsafe impl<T: Send + Sync> Send for Object<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Object<T> {}

impl<T: Send + Sync + 'static> Object<T> {
    /// An object that holds `value`.
    pub fn new(value: T) -> Self {
        Self::holding(Some(value))
    }

    /// Waits for the calls that write it, and lends the value.
    pub fn read(&self) -> Result<&T> {
        self.token.read()?;
        // SAFETY: no call is writing it, and the shared borrow keeps later ones out.
        unsafe { &*self.place() }.as_ref().ok_or_else(no_value)
    }

    /// [`read`](Self::read) for async code: it neither blocks nor runs calls on this thread.
    pub async fn read_async(&self) -> Result<&T> {
        self.token.read_async().await?;
        self.read()
    }

    /// Waits for all calls that use it, and lends the value.
    pub fn write(&mut self) -> Result<&mut T> {
        self.lend_mut()?.as_mut().ok_or_else(no_value)
    }

    /// Waits for all calls that use it, and replaces the value. It clears an earlier failure.
    pub fn set(&mut self, value: T) -> Result<()> {
        self.token.overwrite()?;
        *self.lend_mut()? = Some(value);
        Ok(())
    }

    /// Waits for all calls that use it, and gives up the value.
    pub fn into_inner(mut self) -> Result<T> {
        self.lend_mut()?.take().ok_or_else(no_value)
    }

    fn lend_mut(&mut self) -> Result<&mut Option<T>> {
        self.token.write()?;
        // SAFETY: no call is using it, and the exclusive borrow keeps later ones out.
        Ok(unsafe { &mut *self.place() })
    }
}

impl<T> Object<T> {
    pub(crate) fn holding(value: Option<T>) -> Self {
        Self {
            token: Vector::from([0]),
            value: Arc::new(UnsafeCell::new(value)),
        }
    }

    #[inline]
    pub(crate) fn buffer(&self) -> &Buffer {
        vector_buffer(&self.token)
    }

    /// The value, which may be touched only as the buffer's host copy may.
    #[inline]
    pub(crate) fn place(&self) -> *mut Option<T> {
        self.value.get()
    }
}

fn no_value() -> Error {
    invalid("the call that was to make this object has left no value".into())
}

// SAFETY: it shares and visits the buffer whose turns guard the value.
unsafe impl<T: Send + Sync + 'static> Operand for Object<T> {
    type Held = Self;

    #[inline]
    unsafe fn share(&self) -> Self {
        Self {
            // SAFETY: the caller's promise.
            token: unsafe { self.token.share() },
            value: Arc::clone(&self.value),
        }
    }

    #[inline]
    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        self.token.buffers(access, visit);
    }
}

/// Waits, and clones the value. The clone of an object that cannot be read has the same error.
impl<T: Clone + Send + Sync + 'static> Clone for Object<T> {
    fn clone(&self) -> Self {
        let cause = match self.read() {
            Ok(value) => return Self::new(value.clone()),
            Err(cause) => cause,
        };
        // A `W` call can mend a poisoned object only if there is a value to lend it.
        let is_settled = self.buffer().turns().is_free(false);
        // SAFETY: no call is writing it, and the shared borrow keeps later ones out.
        let left = is_settled.then(|| unsafe { &*self.place() }.clone());
        let clone = Self::holding(left.flatten());
        clone.buffer().storage().set_poison(&cause);
        clone
    }
}

/// Shows the value only if no call is writing it: it never waits.
impl<T: fmt::Debug + Send + Sync + 'static> fmt::Debug for Object<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cause) = self.buffer().storage().poison() {
            return write!(f, "Object(poisoned by {cause})");
        }
        match self.buffer().is_at_hand(Access::Read).then(|| self.read()) {
            Some(Ok(value)) => f.debug_tuple("Object").field(value).finish(),
            _ => f.write_str("Object(pending)"),
        }
    }
}

impl<T: Default + Send + Sync + 'static> Default for Object<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Send + Sync + 'static> From<T> for Object<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}
