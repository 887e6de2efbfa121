//! An HTTP server whose handler blocks: `cargo run --release --features hyper --example http -- 127.0.0.1:8080`.
//!
//! `GET /` sleeps for 5 ms, as a query to a database would, and `GET /N` for N ms. Ctrl-C ends the idle connections and
//! lets the replies in progress finish.

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, body::Incoming};
use smol::future::FutureExt;
use std::error::Error;
use std::io::ErrorKind;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;
use threadwell::net::{TcpListener, TcpStream, hyper::Timer};
use threadwell::{CleanupGroup, Environment, Event, Pool};

const USAGE: &str = "usage: http ADDRESS:PORT [IDLE_SECONDS]";
const DEFAULT_IDLE: Duration = Duration::from_secs(60);
/// How long the replies in progress may take after Ctrl-C.
const GRACE: Duration = Duration::from_secs(10);
/// The longest head of a request, which is all the memory that a slow client can tie up.
const LONGEST_HEAD: usize = 16 * 1024;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (address, idle) = match &args[..] {
        [address] if !address.starts_with('-') => (address, Some(DEFAULT_IDLE)),
        [address, seconds] => (address, seconds.parse::<u16>().ok().map(|s| Duration::from_secs(s.into()))),
        _ => (&String::new(), None),
    };
    let Some(idle) = idle.filter(|idle| !idle.is_zero()) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    run(address, idle)
        .inspect_err(|error| eprintln!("http: {address}: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(address: &str, idle: Duration) -> Result<(), Box<dyn Error>> {
    let interrupted = Event::manual_reset();
    let interrupt = interrupted.clone();
    ctrlc::set_handler(move || interrupt.set())?;

    let (listener, group) = (TcpListener::bind(address)?, CleanupGroup::new());
    println!("listening on {}", listener.local_addr()?);
    let pool = Pool::new();
    let server = pool.environment().group(&group);
    server.spawn_future(listen(listener, server.clone(), idle));

    interrupted.wait();
    println!("closing");
    if !group.close_gracefully(GRACE)? {
        return Err("some requests did not finish in time".into());
    }
    // The last replies may still be on their way to slow clients.
    Ok(pool.shutdown()?)
}

async fn listen(listener: TcpListener, server: Environment, idle: Duration) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => _ = server.spawn_future(serve(stream, idle)),
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => return,
            Err(error) => {
                // Most likely we are out of descriptors, and must wait for some client to leave.
                eprintln!("http: cannot accept: {error}");
                threadwell::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve(mut stream: TcpStream, idle: Duration) -> hyper::Result<()> {
    // hyper knows whether a request is being handled, and then tells the client that the reply is the last.
    let closing = stream.closing();
    let mut options = http1::Builder::new();
    options.timer(Timer).header_read_timeout(idle).max_buf_size(LONGEST_HEAD);
    let mut connection = pin!(options.serve_connection(stream, service_fn(handle)));

    let ended = async { Some(connection.as_mut().await) };
    if let Some(result) = async { (closing.await, None).1 }.or(ended).await {
        return result;
    }
    connection.as_mut().graceful_shutdown();
    connection.await
}

async fn handle(request: Request<Incoming>) -> hyper::http::Result<Response<String>> {
    let asked = request.uri().path().trim_start_matches('/');
    let Ok(millis) = (if asked.is_empty() { Ok(5) } else { asked.parse::<u16>() }) else {
        return Response::builder().status(StatusCode::NOT_FOUND).body("ask for / or /MILLISECONDS\n".into());
    };
    std::thread::sleep(Duration::from_millis(millis.into()));
    // Lets `serve` see a close that has begun meanwhile, before the reply goes out.
    smol::future::yield_now().await;
    Ok(Response::new(format!("slept for {millis} ms\n")))
}
