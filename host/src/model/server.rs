//! An OpenAI-compatible server: sending a request, and trying again in the ways that its refusal suggests.

use super::failure::Failure;
use super::request::{self, Attachments, Dialect};
use super::stream::Reader;
use super::{Completion, Listener, Piece, Prompt, Said};
use crate::config::{ModelConfig, WebUrl};
use crate::content::Block;
use crate::delivery::Pipeline;
use crate::refusal::{Code, Result};
use crate::text::start_of;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eventsource_stream::Eventsource;
use futures_util::{StreamExt, TryStreamExt};
use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

const REQUESTS: u32 = 10;
const WAITS: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const BAD_GENERATIONS: u32 = 2;
const STREAM_BYTES: u64 = 64 << 20;
const TEXT_BYTES: usize = 1 << 20;
/// Media that the model has already answered is sent again only while there are fewer pieces than this.
const RECENT_MEDIA: usize = 8;
const MOST_MEDIA: usize = 24;
const MEDIA_BYTES: u64 = 16 << 20;

pub struct Server {
    pub name: String,
    url: url::Url,
    key: Option<String>,
    config: ModelConfig,
    client: reqwest::Client,
    pipeline: Arc<Pipeline>,
    requests: Semaphore,
    learned: Mutex<Dialect>,
}

/// One completion, across its tries.
struct Attempts<'a> {
    prompt: Prompt<'a>,
    dialect: Dialect,
    waits: u32,
    waited: Duration,
    bad_generations: u32,
    /// What a success will have shown about the server. Refusing one picture shows nothing about its vision.
    lasting: Dialect,
}

impl Server {
    pub fn new(base: &WebUrl, name: &str, config: ModelConfig, pipeline: Arc<Pipeline>) -> anyhow::Result<Self> {
        let (mut url, key) = (base.0.clone(), crate::credential("CATTERY_MODEL_KEY"));
        url.set_path(&format!(
            "{}/chat/completions",
            base.0.path().trim_end_matches('/').trim_end_matches("/chat/completions")
        ));
        let dialect = Dialect {
            server: blake3::hash(format!("{url} {name}").as_bytes()).to_hex()[..12].into(),
            vision: config.vision,
            audio: config.audio,
            strict_roles: config.strict_roles,
            wants_signatures: name.starts_with("gemini"),
            ..Dialect::default()
        };
        let client = crate::http_client_for(&url)
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_millis(config.idle_timeout_ms));
        let requests = Semaphore::new(pipeline.sessions.limits.model_requests as usize);
        Ok(Self {
            name: name.into(),
            url,
            key,
            config,
            client: client.build()?,
            pipeline,
            requests,
            learned: Mutex::new(dialect),
        })
    }

    pub fn dialect(&self) -> Dialect {
        self.learned.lock().clone()
    }

    pub async fn complete(&self, prompt: Prompt<'_>, listener: &mut dyn Listener) -> Result<Completion> {
        let deadline = self.config.deadline_ms;
        let late = |_| {
            Err(Failure::other(format!(
                "the model took too long (the limit is `deadline_ms = {deadline}` under [model])"
            )))
        };
        let completed = tokio::time::timeout(Duration::from_millis(deadline), self.persevere(prompt, listener)).await;
        completed.unwrap_or_else(late).map_err(|failure| Code::Model.because(self.pipeline.mask.text(&failure.message)))
    }

    async fn persevere(&self, mut prompt: Prompt<'_>, listener: &mut dyn Listener) -> Result<Completion, Failure> {
        let _turn = self.requests.acquire().await;
        let tools = Value::from_iter(prompt.tools.iter().map(|tool| request::tool(tool))).to_string();
        prompt.trim(request::budget(&self.config, &prompt, tools.len()));
        let mut attempts = Attempts {
            prompt,
            dialect: self.dialect(),
            waits: 0,
            waited: Duration::ZERO,
            bad_generations: 0,
            lasting: self.dialect(),
        };
        let mut requests = 0;
        loop {
            let attachments = self.attach(&attempts, listener).await;
            let (body, mut reader) = (self.body(&attempts, &attachments, &tools), Reader::default());
            requests += 1;
            let Err(mut failure) = self.exchange(body, &mut reader, listener).await else {
                let (mut completion, held) = reader.finish();
                listener.text(&held);
                completion.generation.server = attempts.dialect.server;
                if attempts.lasting != self.dialect() {
                    let Dialect { vision, audio, strict_roles, .. } = attempts.lasting;
                    tracing::info!(vision, audio, strict_roles, "adapted to the model server until the next start");
                    *self.learned.lock() = attempts.lasting;
                }
                return Ok(completion);
            };
            // Text that has been shown cannot be taken back.
            if reader.has_text() || requests == REQUESTS || !attempts.adapt(&failure, &attachments).await {
                if let Some(tool) = failure.tool_position().and_then(|position| attempts.prompt.tools.get(position)) {
                    failure.message += &format!(
                        "; that is the tool `{}` of the plugin {}",
                        tool.callable.handler().name,
                        tool.callable.plugin.name()
                    );
                }
                return Err(failure);
            }
        }
    }

    fn body(&self, attempts: &Attempts, attachments: &Attachments, tools: &str) -> String {
        let mut body = json!({ "model": self.name, "stream": true });
        body["messages"] = request::messages(&attempts.prompt, &attempts.dialect, attachments).into();
        if self.config.include_usage {
            body["stream_options"] = json!({ "include_usage": true });
        }
        let has_tools = !attempts.prompt.tools.is_empty();
        let about_tools = |key: &str| matches!(key, "tool_choice" | "parallel_tool_calls");
        self.config
            .extra
            .iter()
            .filter(|(key, _)| has_tools || !about_tools(key))
            .for_each(|(key, value)| body[key] = value.clone());
        let mut body = body.to_string();
        if has_tools {
            body.insert_str(body.len() - 1, &format!(",\"tools\":{tools}"));
        }
        body
    }

    /// Loads the latest media that the server takes.
    async fn attach(&self, attempts: &Attempts<'_>, listener: &mut dyn Listener) -> Attachments {
        let (prompt, mut attachments, mut room) = (&attempts.prompt, Attachments::new(), MEDIA_BYTES);
        let unanswered = prompt.unanswered();
        for (index, said) in prompt.said.iter().enumerate().rev() {
            let Said::User { pieces, .. } = said else { continue };
            for (position, piece) in pieces.iter().enumerate().rev() {
                let Piece::Media(row, block @ (Block::Image(_) | Block::Audio(_) | Block::Video(_))) = piece else {
                    continue;
                };
                let loaded = match attachments.len() < if index >= unanswered { MOST_MEDIA } else { RECENT_MEDIA } {
                    true => self.load(block, &attempts.dialect, &mut room).await,
                    false => Err(Code::Limit.because("the turn holds too much media")),
                };
                match loaded {
                    Ok(part) => drop(attachments.insert((index, position), part)),
                    Err(why) if index >= unanswered => {
                        listener.degraded(row, format!("the model got a line of text for the {}: {why}", block.kind()))
                    }
                    Err(_) => {}
                }
            }
        }
        attachments
    }

    async fn load(&self, block: &Block, dialect: &Dialect, room: &mut u64) -> Result<Value> {
        let (media, not_taken) =
            (&self.pipeline.media, || Code::Invalid.because("the model does not take this kind of media"));
        let record = || {
            media.find(
                &block
                    .media()
                    .and_then(|media| media.id())
                    .ok_or_else(|| Code::Invalid.because("the host never fetches a link"))?,
            )
        };
        let mut spend = |bytes: u64| {
            room.checked_sub(bytes)
                .map(|left| *room = left)
                .ok_or_else(|| Code::Limit.because("the request holds too much media"))
        };
        match block {
            Block::Image(_) if dialect.vision => {
                let jpeg = media.for_model(&record()?).await?;
                spend(jpeg.len() as u64)?;
                Ok(
                    json!({ "type": "image_url", "image_url": { "url": format!("data:image/jpeg;base64,{}", STANDARD.encode(jpeg)) } }),
                )
            }
            Block::Audio(_) if dialect.audio => {
                let record = record()?;
                let format = [("audio/wav", "wav"), ("audio/mpeg", "mp3")]
                    .into_iter()
                    .find(|(mime, _)| *mime == record.mime)
                    .ok_or_else(not_taken)?
                    .1;
                spend(record.size)?;
                let data = STANDARD.encode(media.content(&record)?.into_bytes().await?);
                Ok(json!({ "type": "input_audio", "input_audio": { "data": data, "format": format } }))
            }
            _ => Err(not_taken()),
        }
    }

    /// Explains a failure of the connection.
    fn broken(&self) -> impl Fn(reqwest::Error) -> String + use<> {
        let (origin, patience) = (self.url.origin(), self.config.idle_timeout_ms);
        move |error| {
            let (connect, silent) = (error.is_connect(), error.is_timeout());
            let cause = anyhow::Error::new(error).root_cause().to_string();
            match () {
                () if connect => format!(
                    "cannot reach the model server at {} ({cause}); check that it runs, and its URL",
                    origin.ascii_serialization()
                ),
                () if silent => {
                    format!("the model server went silent (the limit is `idle_timeout_ms = {patience}` under [model])")
                }
                () => format!("the model's answer was cut off: {cause}"),
            }
        }
    }

    async fn exchange(&self, body: String, reader: &mut Reader, listener: &mut dyn Listener) -> Result<(), Failure> {
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json").body(body);
        let request = self.key.iter().fold(request, reqwest::RequestBuilder::bearer_auth);
        let response = request.send().await.map_err(self.broken()).map_err(Failure::other)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let bytes = response.bytes_stream().map_err(self.broken()).map_err(std::io::Error::other);
        let mut bytes = StreamReader::new(bytes).take(STREAM_BYTES);
        let mut shown = 0;
        let mut take = |reader: &mut Reader, data: &str| {
            let unreadable = |error| {
                Failure::other(format!(
                    "the model server sent something that is not JSON ({error}): {}",
                    start_of(data, 200)
                ))
            };
            let text = reader.read(&serde_json::from_str(data).map_err(unreadable)?)?;
            listener.text(&text);
            shown += text.len();
            if shown > TEXT_BYTES {
                Err(Failure::other(format!("the model wrote more than {TEXT_BYTES} bytes")))
            } else {
                Ok(())
            }
        };
        if !status.is_success()
            || headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
        {
            let mut whole = Vec::new();
            bytes.read_to_end(&mut whole).await.map_err(|error| Failure::other(error.to_string()))?;
            let whole = String::from_utf8_lossy(&whole);
            return if status.is_success() {
                take(reader, &whole)
            } else {
                Err(Failure::of_response(status, &headers, &whole))
            };
        }
        // Older llama.cpp reports errors in a field of its own, which an SSE parser would drop.
        let lines = FramedRead::new(bytes, LinesCodec::new()).map_ok(|line| match line.strip_prefix("error:") {
            Some(error) => format!(
                "\ndata: {}\n\n",
                json!({ "error": serde_json::from_str(error).unwrap_or_else(|_| json!(error)) })
            ),
            None => line + "\n",
        });
        let mut events = Box::pin(lines.chain(futures_util::stream::iter([Ok("\n".into())])).eventsource());
        while let Some(event) = events.next().await {
            match event {
                Ok(event) if event.data.trim() == "[DONE]" => {
                    // Read to its end, the connection can be used again.
                    tokio::spawn(tokio::time::timeout(Duration::from_secs(1), events.count()));
                    return Ok(());
                }
                Ok(event) if event.data.trim().is_empty() || event.event == "ping" => {}
                Ok(event) => take(reader, &event.data)?,
                Err(_) if reader.complete => break,
                Err(eventsource_stream::EventStreamError::Transport(error)) => {
                    return Err(Failure::other(error.to_string()));
                }
                Err(error) => return Err(Failure::other(format!("the model's stream cannot be read: {error}"))),
            }
        }
        if reader.complete {
            Ok(())
        } else {
            Err(Failure::other("the model's answer was cut off: its stream ended with no finish reason"))
        }
    }
}

impl Attempts<'_> {
    /// Changes something that may help, and says whether there was anything.
    async fn adapt(&mut self, failure: &Failure, attachments: &Attachments) -> bool {
        let sent = |kind| attachments.values().any(|part| part["type"] == kind);
        let old_reasoning = self.prompt.said[..self.prompt.current_turn()]
            .iter()
            .any(|said| matches!(said, Said::Assistant { generation, .. } if generation.reasoning.contains_key("reasoning_details")));
        let about_roles = failure.mentions(&[
            "alternate",
            "unexpected role",
            "after role",
            "system role",
            "roles are supported",
            "role order",
        ]);
        // Only a server that says it takes none is remembered. Anything else may be about one file.
        let takes_some = !failure.mentions(&[
            "not support",
            "n't support",
            "only supported",
            "text-only",
            "multimodal",
            "multi-modal",
            "must be a string",
            "unknown variant",
        ]) || failure.mentions(&["format", "size", "dimension"]);
        let (dialect, lasting) = (&mut self.dialect, &mut self.lasting);
        match () {
            () if failure.is_overflow() => {
                return self.prompt.trim(self.prompt.bytes() / 2)
                    || (sent("image_url") && std::mem::take(&mut dialect.vision));
            }
            () if failure.is_worth_waiting_for() => return self.wait(failure.retry_after).await,
            () if failure.mentions(&["tool_use_failed"]) => {
                self.bad_generations += 1;
                return self.bad_generations <= BAD_GENERATIONS;
            }
            () if sent("input_audio") && failure.mentions(&["audio"]) => {
                (dialect.audio, lasting.audio) = (false, takes_some)
            }
            () if sent("image_url")
                && failure.mentions(&["image", "vision", "multimodal", "multi-modal", "must be a string"]) =>
            {
                (dialect.vision, lasting.vision) = (false, takes_some);
            }
            () if about_roles && !dialect.strict_roles => (dialect.strict_roles, lasting.strict_roles) = (true, true),
            () if about_roles && !dialect.no_system_role => {
                (dialect.no_system_role, lasting.no_system_role) = (true, true)
            }
            () if old_reasoning && !dialect.fresh_reasoning && failure.is_about_the_request() => {
                dialect.fresh_reasoning = true
            }
            () if !dialect.wants_signatures && failure.mentions(&["thought_signature"]) => {
                (dialect.wants_signatures, lasting.wants_signatures) = (true, true)
            }
            () if !attachments.is_empty() && failure.is_about_the_request() => {
                (dialect.vision, dialect.audio) = (false, false)
            }
            () => return false,
        }
        true
    }

    async fn wait(&mut self, asked: Option<Duration>) -> bool {
        let pause =
            asked.unwrap_or_else(|| Duration::from_millis(250 << self.waits).mul_f64(rand::random_range(1.0..2.0)));
        (self.waits, self.waited) = (self.waits + 1, self.waited.saturating_add(pause));
        let patient = self.waits <= WAITS && pause <= LONGEST_WAIT && self.waited <= 2 * LONGEST_WAIT;
        if patient {
            tokio::time::sleep(pause).await;
        }
        patient
    }
}
