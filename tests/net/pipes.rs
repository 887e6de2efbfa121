//! Pipes, our own and a child's.

use crate::support::*;
use std::process::{Command, Stdio};
use threadwell::net::{PipeReader, PipeWriter, pipe};

#[test]
fn a_pipe_carries_more_than_it_holds_and_ends_with_a_shutdown() {
    let (mut reader, mut writer) = pipe().unwrap();
    let received = run(async move {
        let write = async {
            writer.write_all(&pattern(1 << 20)).await.unwrap();
            writer.shutdown().await.unwrap();
            assert_eq!(writer.write(b"late").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
        };
        let mut bytes = vec![];
        zip(write, reader.read_to_end(&mut bytes)).await.1.map(|_| bytes)
    });
    assert!(received.unwrap() == pattern(1 << 20));
}

#[test]
fn a_write_to_a_pipe_with_no_reader_is_an_error() {
    let (_, mut writer) = pipe().unwrap();
    assert_eq!(run(async move { writer.write_all(b"x").await }).unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn a_childs_output_can_be_awaited() {
    let [program, flag, script] = shell("echo hello", "echo hello");
    let mut child = Command::new(program).args([flag, script]).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = PipeReader::new(child.stdout.take().unwrap()).unwrap();
    let text = run(async move {
        let mut bytes = vec![];
        output.read_to_end(&mut bytes).await.map(|_| bytes)
    });
    assert_eq!(text.unwrap().trim_ascii(), b"hello");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_file_is_refused() {
    let error = PipeWriter::new(tempfile::tempfile().unwrap()).unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::InvalidInput, "the descriptor is not a pipe"));
}

#[cfg(unix)]
#[test]
fn the_wrong_end_is_refused() {
    let (reader, writer) = std::io::pipe().unwrap();
    for error in [PipeReader::new(writer).unwrap_err(), PipeWriter::new(reader).unwrap_err()] {
        assert_eq!(error.to_string(), "the descriptor is the other end of the pipe");
    }
}
