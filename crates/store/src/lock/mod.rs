//! Locks that cannot go stale, because the operating system or the database frees them when their process dies.

mod file;
mod session;

use std::time::Duration;

use tokio::time::{Instant, sleep};

use self::file::FileLock;
use self::session::SessionLock;
use crate::{Error, Location, Store};

const RETRY: Duration = Duration::from_millis(100);

/// A held lock. Dropping it frees it.
#[derive(Debug)]
pub struct Lock {
    held: Held,
    location: Location,
}

#[derive(Debug)]
enum Held {
    File(FileLock),
    Session(SessionLock),
}

/// The result of one try for a lock.
#[derive(Debug)]
pub enum Attempt {
    /// It is ours.
    Acquired(Lock),
    /// Someone else has it, and gave this as their name.
    HeldBy(String),
}

impl Store {
    /// Tries once for a stack's lock. `holder`, such as `ana@laptop`, is shown to whoever has to wait.
    pub async fn try_lock(&self, stack: &str, holder: &str) -> Result<Attempt, Error> {
        let name = format!("stack {stack}");
        Ok(match self.acquire(&name, holder).await? {
            Some(lock) => Attempt::Acquired(lock),
            None => {
                // The holder may have just left, or not yet have said who it is.
                let holder = self.holder(&name).await?.filter(|holder| !holder.is_empty());
                Attempt::HeldBy(holder.unwrap_or_else(|| "another run".into()))
            }
        })
    }

    /// Waits up to `timeout` for a stack's lock.
    pub async fn lock(&self, stack: &str, holder: &str, timeout: Duration) -> Result<Lock, Error> {
        let start = Instant::now();
        loop {
            match self.try_lock(stack, holder).await? {
                Attempt::Acquired(lock) => return Ok(lock),
                Attempt::HeldBy(holder) if start.elapsed() >= timeout => {
                    return Err(Error::Locked { stack: stack.to_owned(), holder });
                }
                // A long wait slows down to a try a second, as each costs PostgreSQL a connection.
                Attempt::HeldBy(_) => sleep((start.elapsed() / 10).clamp(RETRY, 10 * RETRY)).await,
            }
        }
    }

    /// Takes a lock under a new name, by which others can tell that this process is alive.
    pub(crate) async fn start_pulse(&self) -> Result<(String, Lock), Error> {
        loop {
            let name = format!("run {:032x}", fastrand::u128(..));
            if let Some(mut lock) = self.acquire(&name, "windlass run").await? {
                if let Held::File(file) = &mut lock.held {
                    file.remove_on_drop();
                }
                return Ok((name, lock));
            }
        }
    }

    pub(crate) async fn holder(&self, name: &str) -> Result<Option<String>, Error> {
        match self.location().file() {
            Some(database) => file::holder(database, name).map_err(|error| Error::from_io(self.location(), &error)),
            None => session::holder(self, name).await,
        }
    }

    async fn acquire(&self, name: &str, holder: &str) -> Result<Option<Lock>, Error> {
        let location = self.location();
        let held = match location.file() {
            Some(database) => FileLock::acquire(database, name, holder)
                .map_err(|error| Error::from_io(location, &error))?
                .map(Held::File),
            None => SessionLock::acquire(location, name, holder).await?.map(Held::Session),
        };
        Ok(held.map(|held| Lock { held, location: location.clone() }))
    }
}

impl Lock {
    /// Resolves if the lock is lost, and never otherwise. The holder must then stop writing.
    pub async fn lost(&self) -> Error {
        let cause = match &self.held {
            Held::File(lock) => lock.lost().await,
            Held::Session(lock) => lock.lost().await,
        };
        Error::LockLost { store: self.location.to_string(), cause }
    }

    /// Frees the lock, and waits until others can have it.
    pub async fn release(self) {
        if let Held::Session(lock) = self.held {
            lock.release().await;
        }
    }
}
