//! The files and folders that a plugin's instances hold open, which come out of what the whole process may have.

use parking_lot::Mutex;
use std::any::Any;
use std::sync::{Arc, Weak};

#[derive(Default)]
pub struct OpenFiles(Mutex<Vec<Weak<dyn Any + Send + Sync>>>);

impl OpenFiles {
    /// Counts `file` for as long as it lives, unless there are `limit` already.
    pub fn admit(&self, file: &Arc<impl Any + Send + Sync>, limit: u64) -> bool {
        let open = &mut *self.0.lock();
        if open.len() as u64 >= limit {
            open.retain(|file| file.strong_count() > 0);
        }
        let fits = (open.len() as u64) < limit;
        open.extend(fits.then(|| Arc::downgrade(file) as Weak<_>));
        fits
    }
}
