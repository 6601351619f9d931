//! Key-value reads and writes, and HTTP, from inside a guest, beside the same work done directly.

use crate::calls::Nowhere;
use crate::{compare, home, time};
use anyhow::{Result, ensure};
use cattery::{Folders, Host};
use rusqlite::Connection;
use serde_json::{Value, json};
use std::path::Path;

/// One table, as durable as the host's.
pub fn sqlite(folder: &Path) -> Result<Connection> {
    let db = Connection::open(folder.join("floor.db"))?;
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (key INTEGER PRIMARY KEY, value TEXT);")?;
    Ok(db)
}

pub async fn run() -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async || "pong")).into_future());
    let home = home(&["probe"], &format!("[plugins.probe]\nnet = ['{address}']"))?;
    let (host, db, mut written) = (Host::start(Folders::under(home.path())).await?, sqlite(home.path())?, 0);
    let _open_session = host.join("main", Nowhere).await?;
    let steps = async |steps: Value, count: u32| {
        let arguments = json!({ "steps": steps });
        let call = async || {
            let result = host.call("main", "probe", "run_plain", &arguments).await?;
            ensure!(result["results"][0].get("ok").is_some(), "{result}");
            Ok(())
        };
        Ok(time(1, call).await? / count)
    };
    let repeat =
        async |step: Value, times: u32| steps(json!([{ "op": "repeat", "times": times, "step": step }]), times).await;

    // Each value differs, since SQLite does not write a page that has not changed.
    let sets =
        Value::from_iter((0..200).map(|value| json!({ "op": "kv_set", "key": "k", "value": format!("{value:064}") })));
    let mut set = async || {
        written += 1;
        Ok(db.prepare_cached("REPLACE INTO rows VALUES (1, ?)")?.execute([format!("{written:064}")]).map(drop)?)
    };
    compare(
        "Key-value set, durable",
        "one SQLite commit",
        async || steps(sets.clone(), 200).await,
        async || time(200, &mut set).await,
    )
    .await?;
    let get = async || {
        Ok(db
            .prepare_cached("SELECT value FROM rows WHERE key = 1")?
            .query_row([], |row| row.get::<_, String>(0))
            .map(drop)?)
    };
    compare(
        "Key-value get",
        "one SQLite read",
        async || repeat(json!({ "op": "kv_get", "key": "k" }), 5000).await,
        async || time(5000, get).await,
    )
    .await?;

    let url = format!("http://{address}/");
    // The host sets up TLS for the process at its first request, and reqwest needs that done.
    repeat(json!({ "op": "http_get", "url": url }), 1).await?;
    let client = reqwest::Client::builder().no_proxy().build()?;
    let fetch = async || Ok(client.get(&url).send().await?.bytes().await.map(drop)?);
    compare(
        "HTTP request on loopback",
        "reqwest",
        async || repeat(json!({ "op": "http_get", "url": url }), 500).await,
        async || time(500, fetch).await,
    )
    .await?;
    host.stop().await;
    Ok(())
}
