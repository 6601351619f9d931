//! The binary, as a WebSocket client sees it.

use crate::imports::sqlite;
use crate::{compare, from_env, home, time};
use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use std::io::BufRead;
use std::process::{Child, Command, Stdio};
use tokio_tungstenite::tungstenite::Message;

const TOKEN: &str = "benchmark-token";
const SENDS: u32 = 1000;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub async fn run() -> Result<()> {
    let home = home(&["probe"], "")?;
    let mut command = Command::new(from_env("CATTERY_BIN")?);
    command.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(home.path()).env("CATTERY_TOKEN", TOKEN);
    let (mut server, mut line) = (Server(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?), String::new());
    std::io::BufReader::new(server.0.stdout.take().context("no stdout")?).read_line(&mut line)?;
    let address = line.split('/').nth(2).context("the host printed no address")?;
    let (mut socket, _) =
        tokio_tungstenite::connect_async_with_config(format!("ws://{address}/ws"), None, true).await?;
    socket.send(Message::text(json!({ "type": "hello", "token": TOKEN, "session": "main" }).to_string())).await?;
    socket.next().await.context("no answer to hello")??;

    let (text, mut last_seq) = ("A line of a report, of about the length that such lines have.", 0);
    let steps = json!([{ "op": "repeat", "times": SENDS, "step": { "op": "send_text", "text": text } }]);
    let invoke = json!({ "type": "invoke", "plugin": "probe", "entry": "invoke", "arguments": { "steps": steps }, "client_id": "b" }).to_string();
    let mut receive_all = async || {
        socket.send(Message::text(&invoke)).await?;
        let first = last_seq;
        loop {
            let Message::Text(frame) = socket.next().await.context("the host left")?? else { continue };
            let Some(seq) = serde_json::from_str::<Value>(&frame)?["seq"].as_u64() else { break };
            last_seq += 1;
            ensure!(seq == last_seq, "a send is out of order");
        }
        ensure!(last_seq - first == u64::from(SENDS), "sends are missing");
        Ok(())
    };
    let db = sqlite(home.path())?;
    let commit = async || Ok(db.prepare_cached("INSERT INTO rows (value) VALUES (?)")?.execute([text]).map(drop)?);
    compare(
        "Durable send from a plugin to a client",
        "one SQLite commit a row",
        async || Ok(time(1, &mut receive_all).await? / SENDS),
        async || time(300, commit).await,
    )
    .await
}
