//! A tool call through the library, and a reload, beside bare wasmtime running the same component.

use crate::{built, compare, home, time};
use ::cattery::{Acceptance, Envelope, Folders, Host, Route};
use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, ResourceTable, ResourceType};
use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

wasmtime::component::bindgen!({ path: "../wit", world: "plugin" });

const CONTEXT: &str = r#"{"plugin":"echo","session":"main","user":null,"channel":"library","time_zone":"UTC","turn_id":null,"settings":{}}"#;

pub struct Nowhere;

impl Route for Nowhere {
    fn accept(&self, _: &Arc<Envelope>) -> Acceptance {
        Acceptance::Ignored
    }
}

#[derive(Default)]
struct State(WasiCtx, ResourceTable);

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

/// Synchronous, pooled, and with no limit and no check.
struct Bare(Engine);

impl Bare {
    fn new() -> Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        pool.pagemap_scan(Enabled::Auto)
            .linear_memory_keep_resident(if PoolingAllocationConfig::is_pagemap_scan_available() { 2 << 20 } else { 0 })
            .table_keep_resident(64 << 10);
        Ok(Self(Engine::new(Config::new().allocation_strategy(InstanceAllocationStrategy::Pooling(pool)))?))
    }

    fn link(&self, component: &Component) -> Result<PluginPre<State>> {
        use self::cattery::plugin::reply_tail::HostReply;
        use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable, IoError};
        let resource = |name: &str| match name {
            "input-stream" => ResourceType::host::<DynInputStream>(),
            "output-stream" => ResourceType::host::<DynOutputStream>(),
            "pollable" => ResourceType::host::<DynPollable>(),
            "io-error" => ResourceType::host::<IoError>(),
            _ => ResourceType::host::<HostReply>(),
        };
        let mut linker = Linker::new(&self.0);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        let component_type = component.component_type();
        // The echo calls none of these, and they only have to be there.
        for (name, import) in component_type
            .imports(&self.0)
            .filter(|(name, _)| name.starts_with("cattery:") || name.starts_with("wasi:http"))
        {
            let (ComponentItem::ComponentInstance(interface), mut stubs) = (import.ty, linker.instance(name)?) else {
                continue;
            };
            for (name, export) in interface.exports(&self.0) {
                match export.ty {
                    ComponentItem::ComponentFunc(_) => {
                        stubs.func_new(name, |_, _, _, _| wasmtime::bail!("not linked"))?
                    }
                    ComponentItem::Resource(_) => stubs.resource(name, resource(name), |_, _| Ok(()))?,
                    _ => {}
                }
            }
        }
        Ok(PluginPre::new(linker.instantiate_pre(component)?)?)
    }

    fn instantiate(&self, pre: &PluginPre<State>) -> Result<(Store<State>, Plugin)> {
        let mut store = Store::new(&self.0, State::default());
        let plugin = pre.instantiate(&mut store)?;
        Ok((store, plugin))
    }
}

fn echo((store, plugin): &mut (Store<State>, Plugin), input: &String, context: &String) -> Result<()> {
    let output = plugin
        .cattery_plugin_handlers()
        .call_handle(store, "tool", "echo", input, context, None)?
        .map_err(|error| anyhow!(error.message))?;
    ensure!(input.contains(&output.value[..16]), "the echo is wrong");
    Ok(())
}

pub async fn run() -> Result<()> {
    let (home, bare, context) = (home(&["echo"], "")?, Bare::new()?, CONTEXT.to_owned());
    let host = Host::start(Folders::under(home.path())).await?;
    let _open_session = host.join("main", Nowhere).await?;
    let component = Component::from_file(&bare.0, built("echo")?)?;
    let pre = bare.link(&component)?;
    for (size, label, times) in [(64, "64 B", 2000), (64 << 10, "64 KiB", 200)] {
        let arguments = json!({ "value": "x".repeat(size - 12) });
        let input = arguments.to_string();
        let ours =
            async || time(times, async || Ok(host.call("main", "echo", "echo", &arguments).await.map(drop)?)).await;
        compare(&format!("Call on a fresh instance, {label}"), "bare wasmtime", ours, async || {
            time(times, async || echo(&mut bare.instantiate(&pre)?, &input, &context)).await
        })
        .await?;
    }

    let (arguments, precompiled) = (json!({ "value": "x".repeat(52) }), home.path().join("echo.cwasm"));
    std::fs::write(&precompiled, component.serialize()?)?;
    let (input, mut copies) = (arguments.to_string(), 0);
    let ours = async || {
        copies += 1;
        let (name, began) = (format!("echo{copies}"), Instant::now());
        std::fs::copy(built("echo")?, home.path().join(format!("plugins/{name}.wasm")))?;
        while host.call("main", &name, "echo", &arguments).await.is_err() {
            ensure!(began.elapsed() < Duration::from_secs(10), "the plugin did not load");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(began.elapsed())
    };
    // SAFETY: the file was written just above, by this engine.
    let load = async || {
        echo(
            &mut bare.instantiate(&bare.link(&unsafe { Component::deserialize_file(&bare.0, &precompiled) }?)?)?,
            &input,
            &context,
        )
    };
    compare("Reload: a file copied in, to its first result, cache warm", "bare wasmtime", ours, async || {
        time(1, load).await
    })
    .await?;

    std::fs::copy(built("resident")?, home.path().join("plugins/resident.wasm"))?;
    let (began, mut resident) =
        (Instant::now(), bare.instantiate(&bare.link(&Component::from_file(&bare.0, built("resident")?)?)?)?);
    while host.call("main", "resident", "echo", &arguments).await.is_err() {
        ensure!(began.elapsed() < Duration::from_secs(120), "the plugin did not load");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let ours =
        async || time(10_000, async || Ok(host.call("main", "resident", "echo", &arguments).await.map(drop)?)).await;
    compare("Call on a resident instance, 64 B", "bare wasmtime", ours, async || {
        time(10_000, async || echo(&mut resident, &input, &context)).await
    })
    .await?;
    host.stop().await;
    Ok(())
}
