//! Answers the handshake, lists the tools, and runs tool calls.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use recado_core::{Access, Call, Code};
use recado_profile::INSTRUCTIONS;
use recado_profile::permissions::codex_sandbox;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest,
    CustomResult, ErrorCode, ErrorData, Implementation, InitializeRequestParams, InitializeResult,
    JsonObject, ListToolsResult, MetaObject, PaginatedRequestParams, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::arguments::{Arguments, unknown};
use super::tools::{TOOLS, Tool};
use super::tracker::RequestTracker;
use crate::client::{Connection, PendingCall, ReadReceipt, Refusal, Reply};

pub struct Server {
    connection: &'static Connection,
    tracker: Arc<RequestTracker>,
    /// Cancelled when the input has closed.
    closing: CancellationToken,
}

impl Server {
    pub fn new(
        connection: &'static Connection,
        tracker: Arc<RequestTracker>,
        closing: CancellationToken,
    ) -> Self {
        Self { connection, tracker, closing }
    }

    async fn call_host(
        &self,
        tool: &Tool,
        given: JsonObject,
        access: Option<Access>,
    ) -> Result<(Reply, ReadReceipt), Refusal> {
        let arguments = Arguments::check(tool.name, tool.parameters, given)?;
        let mut call = (tool.call)(&arguments);
        if let Call::Delegate(delegation) = &mut call {
            delegation.context.access = access;
        }
        let queued = PendingCall::new(self.connection, self.closing.clone()).queue(call)?;
        drop(arguments);

        let (reply, receipt) = queued.answer().await?;
        for (path, text) in &reply.overflow {
            write_atomically(path, text).map_err(|error| not_written(path, &error))?;
        }
        Ok((reply, receipt))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(identity())
            .with_instructions(INSTRUCTIONS)
    }

    async fn initialize(
        &self,
        mut request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let result = self.negotiate_initialize(&request)?;
        self.tracker.set_client(&request.client_info.name);
        // Later results must have the format of the agreed version, not of the requested one.
        request.protocol_version = result.protocol_version.clone();
        context.peer.set_peer_info(request);
        Ok(result)
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.and_then(|page| page.cursor).is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params("there is one page; leave `cursor` out", None));
        }
        let mut list = ListToolsResult::with_all_items(TOOLS.iter().map(Tool::listing).collect());
        list.meta = server_meta(&context);
        Ok(list)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = TOOLS.iter().find(|tool| tool.name == request.name) else {
            let names: Vec<_> = TOOLS.iter().map(|tool| tool.name).collect();
            return Err(ErrorData::invalid_params(unknown("tool", &request.name, &names), None));
        };
        let outcome = tokio::select! {
            // An answer that has already arrived is taken first, so that its receipt reports the
            // messages as unread.
            biased;
            outcome = self.call_host(tool, request.arguments.unwrap_or_default(), sandbox_of(&context)) => outcome,
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("cancelled", None)),
        };
        let mut result = match outcome {
            Ok((reply, receipt)) => {
                self.tracker.attach(&context.id, receipt);
                let content = vec![ContentBlock::text(reply.json)];
                let result =
                    if reply.refused { CallToolResult::error } else { CallToolResult::success };
                result(content)
            }
            Err(refusal) => refused(&refusal),
        };
        result.meta = server_meta(&context);
        Ok(CallToolResponse::Complete(result))
    }

    /// rmcp treats a known method with invalid parameters as an unknown method, so this corrects
    /// the error.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let method = request.method;
        Err(if matches!(&*method, "initialize" | "server/discover" | "tools/list") {
            ErrorData::invalid_params(format!("invalid parameters for {method}"), None)
        } else {
            ErrorData::new(ErrorCode::METHOD_NOT_FOUND, method, None)
        })
    }
}

/// The access that Codex reports for this turn. The operator can change it while Codex runs.
fn sandbox_of(context: &RequestContext<RoleServer>) -> Option<Access> {
    codex_sandbox(context.meta.get("x-codex-turn-metadata")?["sandbox_mode"].as_str()?)
}

fn identity() -> Implementation {
    Implementation::new("recado", env!("CARGO_PKG_VERSION"))
}

/// A request that names its own protocol version had no handshake, so its result identifies the
/// server.
fn server_meta(context: &RequestContext<RoleServer>) -> Option<MetaObject> {
    context.meta.protocol_version()?;
    let entry = ("io.modelcontextprotocol/serverInfo".to_owned(), json!(identity()));
    Some(MetaObject([entry].into_iter().collect()))
}

/// Converts a refusal to a tool result.
pub fn refused(refusal: &Refusal) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(refusal.json())])
}

/// Atomically writes a file that only this user can read.
fn write_atomically(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let temporary = path.with_added_extension(format!("{}.part", std::process::id()));
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&temporary)?;
    let written = file
        .write_all(text.as_bytes())
        .and_then(|()| file.set_modified(recado_transfer::manifest::UNEDITED_MTIME))
        .and_then(|()| fs::rename(&temporary, path));
    written.inspect_err(|_| drop(fs::remove_file(&temporary)))
}

fn not_written(path: &Path, error: &io::Error) -> Refusal {
    let full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    let message = format!(
        "a long message came for you, but {} cannot be written: {error}. It stays unread: put \
         that right, then call read_inbox. Whatever this call sent was sent",
        path.display()
    );
    Refusal::new(if full { Code::NoSpace } else { Code::Unavailable }, message)
}
