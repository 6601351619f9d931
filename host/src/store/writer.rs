//! The one thread that writes. Whatever is waiting when it is free shares one commit.

use super::Queries;
use crate::refusal::{Code, Refusal, Result};
use rusqlite::Connection;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll};
use std::thread::JoinHandle;
use tokio::sync::oneshot;

/// Bounds how long the first write of a batch waits for the last.
const BATCH: usize = 512;

/// The result of a write, once it is on disk. The write happens whether or not this is awaited.
pub struct Commit<T>(oneshot::Receiver<Result<T>>);

impl<T> Commit<T> {
    pub fn channel() -> (oneshot::Sender<Result<T>>, Self) {
        let (sender, receiver) = oneshot::channel();
        (sender, Self(receiver))
    }
}

impl<T> Future for Commit<T> {
    type Output = Result<T>;
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let stopped = |_| Err(Code::Unavailable.because("the host is stopping"));
        Pin::new(&mut self.0).poll(context).map(|result| result.unwrap_or_else(stopped))
    }
}

trait Write: Send {
    fn run(&mut self, db: &Connection) -> Result<()>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Queued<T, F> {
    work: Option<F>,
    value: Option<T>,
    done: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&Connection) -> Result<T> + Send> Write for Queued<T, F> {
    fn run(&mut self, db: &Connection) -> Result<()> {
        self.value = self.work.take().map(|work| work(db)).transpose()?;
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let Self { value, done, .. } = *self;
        if let Some(result) = committed.map(|()| value).transpose() {
            let _ = done.send(result);
        }
    }
}

type Queue = mpsc::Sender<Box<dyn Write>>;

pub struct Writer {
    running: Option<(Queue, JoinHandle<()>)>,
}

impl Writer {
    pub fn start(db: Connection) -> std::io::Result<Self> {
        let (queue, writes) = mpsc::channel();
        let thread = std::thread::Builder::new().name("store".into()).spawn(move || {
            while let Ok(first) = writes.recv() {
                commit(&db, std::iter::once(first).chain(writes.try_iter()).take(BATCH));
            }
        })?;
        Ok(Self { running: Some((queue, thread)) })
    }

    pub fn submit<T: Send + 'static>(&self, work: impl FnOnce(&Connection) -> Result<T> + Send + 'static) -> Commit<T> {
        let (done, commit) = Commit::channel();
        if let Some((queue, _)) = &self.running {
            let _ = queue.send(Box::new(Queued { work: Some(work), value: None, done }));
        }
        commit
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((queue, thread)) = self.running.take() {
            drop(queue);
            let _ = thread.join();
        }
    }
}

fn commit(db: &Connection, batch: impl Iterator<Item = Box<dyn Write>>) {
    let mut applied = Vec::new();
    let mut outcome = db.run("BEGIN IMMEDIATE", []).map(drop);
    for mut write in batch {
        match outcome.clone().and_then(|()| apply(db, &mut *write)) {
            Ok(()) => applied.push(write),
            Err(refusal) => {
                // On a full disk SQLite rolls back the whole transaction, not only this write.
                if db.is_autocommit() {
                    outcome = Err(refusal.clone());
                }
                report(&refusal);
                write.finish(Err(refusal));
            }
        }
    }
    let outcome = outcome.and_then(|()| db.run("COMMIT", []).map(drop).inspect_err(report));
    if !db.is_autocommit() {
        let _ = db.run("ROLLBACK", []);
    }
    applied.into_iter().for_each(|write| write.finish(outcome.clone()));
}

fn apply(db: &Connection, write: &mut dyn Write) -> Result<()> {
    db.run("SAVEPOINT one", [])?;
    let result = write.run(db);
    if db.is_autocommit() {
        return result;
    }
    if result.is_err() {
        db.run("ROLLBACK TO one", [])?;
    }
    db.run("RELEASE one", [])?;
    result
}

fn report(refusal: &Refusal) {
    if refusal.code == Code::Failed {
        tracing::error!("{refusal}");
    }
}
